import json
import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from support import linked, marked, proposal_of

import relook
from relook.analysis.active_learning import DistinctTexts, uncertainty
from relook.analysis.gaps import UnsureNames
from relook.analysis.label_errors import likeliest_mistakes
from relook.corpus.tasks import doccano_task, label_studio_config, label_studio_task
from relook.inference.folder import Manifest, write_model
from relook.io import document_from
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index, open_source
from relook.metrics import entity_items

SURE, UNSURE, NOTHING = {"S-X": 1}, {"S-X": 0.6, "S-Y": 0.4}, {"O": 1}


def distinct(texts, unsure=lambda text: []):
    chosen = DistinctTexts()
    for text in texts:
        chosen.offer(text, unsure(text))
    assert chosen.dropped == len(texts) - len(chosen.kept)
    return chosen.kept


def audited(gold, guessed, **options):
    guesses = [relook.Entity(*span, gold.text[span[0] : span[1]], p) for span, p in guessed.items()]
    document = relook.Document(gold.text, sorted(guesses))
    record = {"number": 7, "gold": gold.to_dict(), "predicted": document.to_dict()}
    found = [suspect.to_dict() for suspect in likeliest_mistakes([record], 9, **options)]
    assert all(suspect["number"] == 7 for suspect in found)
    return [(s["kind"], s["score"], s["suggested"] and s["suggested"]["text"]) for s in found]


def submitted(tasks):
    """What Label Studio exports when a person accepts each prediction."""
    return json.dumps(
        [{"data": task["data"], "annotations": task["predictions"]} for task in tasks]
    )


def test_uncertainty_is_expected_errors_over_the_root_of_the_length():
    assert uncertainty(proposal_of("a b c d", UNSURE, SURE, NOTHING, NOTHING)) == pytest.approx(
        [0.4]
    )
    assert uncertainty(proposal_of("a", SURE)) == pytest.approx([0])


def test_near_duplicates_are_dropped_and_the_first_stays():
    kept = [
        "Order 17 was sent to Ashvale today.",
        "岑望舒今天去了青岚市的港口。",
        "a",
        "Orrin Feld left.",
    ]
    copies = ["ORDER 20458 was  sent to Ashvale today!", "岑望舒今天去了青岚市的港口啊。", "A"]
    assert distinct([*kept, *copies, " ".join(kept[1])]) == kept


def test_another_unsure_name_or_a_shared_vocabulary_makes_no_duplicate():
    forms = [f"{name} was entered in the harbour's register today" for name in ("Orrin", "Marden")]
    assert distinct(forms) == forms[:1]
    assert distinct([*forms, f"{forms[1]}!"], lambda text: text.split()[:1]) == forms
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=5)) for _ in range(2000)]
    long = [" ".join(rng.choices(words, k=5000)) for _ in range(2)]
    assert distinct(long) == long


def test_missing_names_are_the_unsure_ones_that_no_title_or_alias_matches(tmp_path):
    subjects = [
        Entry("Ashvale (town)", [("type", "Marden")]),
        Entry("Orrin Feld", [("alias", "O. F."), ("alias", "Feld")]),
    ]
    build_index(subjects, tmp_path / "index")
    names = UnsureNames(0.05, "XY")
    for name, copies in {"ashvale": 9, "Feld": 9, "Orrin": 1, "MARDEN": 1, "Marden": 2}.items():
        names.add(proposal_of(f"{name} , Sure", UNSURE, NOTHING, SURE), {f"{name} , Sure": copies})
    assert list(names.missing_from(open_source(tmp_path / "index"))) == [
        {"name": "Marden", "count": 3, "label": "X"},
        {"name": "Orrin", "count": 1, "label": "X"},
    ]


def test_part_of_an_alias_or_a_fact_is_no_name(tmp_path):
    facts = [("alias", "Feld, Orrin"), ("description", "a spy; alias Marden")]
    build_index([Entry("O. F.", facts)], tmp_path / "index")
    names = UnsureNames(0.05, "XY")
    for name in ("Feld", "Marden"):
        names.add(proposal_of(name, UNSURE), {name: 1})
    missing = names.missing_from(open_source(tmp_path / "index"))
    assert [one["name"] for one in missing] == ["Feld", "Marden"]


@pytest.mark.parametrize("tool", ["label-studio", "doccano", "doccano without relations"])
def test_a_task_reads_back_as_training_data(cli, file, tool):
    entities = [(2, 3, "<X>"), (2, 5, "Y"), (4, 5, "Y")]
    document = linked("😀 a b", entities, [(0, 2, "near"), (0, 2, "owns"), (2, 1, "near")])
    old = {"tokens": ["😀", "a", "b"], "ner_tags": ["O"] * 3, "entities": [], "x": float("nan")}
    assert doccano_task(document, old, relations=False)["meta"] == old | {"x": None}
    if tool == "label-studio":
        export = submitted([label_studio_task(document, old)])
    else:
        export = [doccano_task(document, old, relations=tool == "doccano")]
        document = document if tool == "doccano" else replace(document, relations=[])
    assert cli("convert", file(export)).records == [document.to_dict()]


def test_labels_stay_text_in_the_labelling_interface():
    view = ElementTree.fromstring(label_studio_config(['"><b>'], ["a&b"]))
    assert [tag.get("value") for tag in view.iterfind("*/*")] == ["a&b", '"><b>']


@pytest.mark.parametrize("tool", ["label-studio", "doccano"])
def test_review_writes_the_least_sure_texts_filled_in(cli, file, folders, tool):
    texts = [
        "Orrin asked about a ship in the harbour",
        "orrin asked about a ship in the harbour!",
        "Marden",
        " ",
    ]
    records = [{"text": text, "key": n, "label": "old"} for n, text in enumerate(texts)]
    result = cli("review", folders / "marginal", file([*records, {"text": 1}]), "--to", tool)
    assert result.code == 1
    assert 'line 5: the record has no "text"' in result.err
    assert json.loads(result.err.splitlines()[-1]).keys() == {"name", "count", "label"}
    assert '"key": 2' in result.out
    assert "2 tasks from 3 different texts. Near-duplicates left out: 1." in result.err
    export = submitted(json.loads(result.out)) if tool == "label-studio" else result.out
    back = list(map(document_from, cli("convert", file(export, "export")).records))
    assert [document.text[:5].lower() for document in back] == ["orrin", "marde"]
    predicted = relook.load(folders / "marginal").predict(document.text for document in back)
    assert list(map(entity_items, back)) == list(map(entity_items, predicted))
    limited = cli("review", folders / "marginal", file(records), "--to", "doccano", "--limit", 1)
    assert [task["text"] for task in limited.records] == [back[0].text]


def test_a_model_that_looks_nothing_up_goes_by_its_names(cli, file, folders, tmp_path):
    def missing(*listed):
        build_index([Entry(name, [], id=name) for name in listed], index := tmp_path / listed[-1])
        manifest = Manifest(blend=0.0, sample={}, retrieve={}, fusion={})
        parts = {"base": folders / "base", "fusion": index, "index": index}
        write_model(tmp_path / "model", manifest, **parts, names=index / "names")
        said = cli("review", tmp_path / "model", file("Marden\nOrrin\nVelo"), "--to", "doccano").err
        return [json.loads(line)["name"] for line in said.partition("lacks:\n")[2].splitlines()]

    first, *others = missing("Ashvale")
    assert missing(first) == others


def test_an_audit_names_each_kind_of_mistake_and_spares_agreed_labels():
    gold = marked("[a|X] [b|X] [c|X] d [e|X] f g")
    guessed = {(0, 1, "X"): 0.6, (0, 1, "Y"): 0.4, (2, 3, "X"): 0.1, (2, 3, "Y"): 0.9}
    guessed |= {(4, 7, "X"): 0.7, (10, 11, "Y"): 0.8, (12, 13, "Y"): 0.4}
    assert audited(gold, guessed) == [
        ("spurious", 1, None),
        ("label", 0.8, "b"),
        ("boundary", 0.7, "c d"),
        ("missing", 0.6, "f"),
    ]


def test_an_audit_looks_inside_entities_only_for_a_model_that_can():
    gold = linked("a b c", [(0, 1, "Y"), (0, 5, "X")])
    guessed = {(0, 5, "X"): 1.0, (4, 5, "Y"): 0.9}
    assert audited(gold, guessed, nesting=True) == [("spurious", 1, None), ("missing", 0.8, "c")]
    assert audited(gold, {(0, 5, "X"): 1.0}) == []
