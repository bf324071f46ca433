"""Listed names, ids and rules in prediction, and swapping them under a trained model."""

import pickle
import random
import shutil
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, TINY_RUN, marked, proposal_of

import relook
from relook.inference.names import Listed
from relook.inference.reranker import BIAS, Reranker
from relook.io import write_records
from relook.knowledge.rules import Rule, Rules
from relook.pipeline.params import changed_params
from relook.pipeline.runner import run_stage
from relook.pipeline.stages import stage_names
from relook.pipeline.workspace import create_workspace

NAMES = [a + b + c + d for a in "bcdfg" for b in "aeiou" for c in "klmn" for d in "aeiou"]
random.Random(0).shuffle(NAMES)
# Only the list says what a name is. Training never meets those from 300 on.
KINDS = {name: ("ship", "town", None)[n % 3] for n, name in enumerate(NAMES[:330])}
SHIP, TOWN, UNLISTED = NAMES[300:303]


def listing(kinds):
    return "id,name,type\n" + "".join(f"Q-{n},{n},{kind}\n" for n, kind in kinds.items() if kind)


def found(model, *names):
    documents = model.predict(f"the {name} ." for name in names)
    return [[(e.text, e.label, e.id) for e in document.entities] for document in documents]


@pytest.fixture(scope="module", params=["tagger", "span"])
def folder(request, tiny_encoder, tmp_path_factory):
    root = tmp_path_factory.mktemp("listed")
    corpus = [marked(f"the [{n}|{k.upper()}] ." if k else f"the {n} .") for n, k in KINDS.items()]
    for split, part in (("train", corpus[:240]), ("dev", corpus[240:300])):
        write_records(root / f"{split}.jsonl", (document.to_dict() for document in part))
    (root / "list.csv").write_text(listing(KINDS))
    changes = {"task": request.param, "encoder.name": str(tiny_encoder), "folds": []}
    changes |= {"data.train": "train.jsonl", "data.dev": "dev.jsonl", "span.max_length": 4}
    changes |= {"knowledge.files": ["list.csv"], "names.control": False}
    create_workspace(root, TINY_RUN | changes)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for stage in takewhile("evaluate".__ne__, stage_names([])):
            run_stage(stage, None)
    return root / "artifacts/model"


@pytest.fixture(scope="module")
def model(folder):
    return relook.load(folder)


@pytest.fixture
def swapped(cli, folder, tmp_path):
    def swap(*arguments, source=folder):
        out = tmp_path / f"swapped-{len(list(tmp_path.glob('swapped-*')))}"
        result = cli("knowledge", "swap", source, *arguments, "--out", out)
        assert result.code == 0, result.err
        return relook.load(out)

    return swap


def test_names_that_training_never_met_get_their_label_and_id_from_the_list(model):
    assert found(model, SHIP, TOWN, UNLISTED) == [
        [(SHIP, "SHIP", f"Q-{SHIP}")],
        [(TOWN, "TOWN", f"Q-{TOWN}")],
        [],
    ]
    (entity,) = model.predict(f"the {SHIP.upper()} .")[0].to_dict()["entities"]
    assert (entity["id"], entity["name"]) == (f"Q-{SHIP}", SHIP)


def test_other_texts_change_no_match(model):
    texts = [f"the {SHIP} .", "", SHIP[:2], f"{SHIP[2:]} \ud800", f"the {TOWN} . " * 90, "青岚市"]
    for text, together in zip(texts, model.predict(texts, explain=True), strict=True):
        (alone,) = model.predict(text)
        near = [replace(e, score=pytest.approx(e.score, abs=1e-3)) for e in alone.entities]
        assert together.entities == near
    assert model.predict([]) == []


def test_a_listed_name_that_the_first_look_surely_missed_is_a_candidate(model):
    proposal = proposal_of("a b c", *[{"O": 1}] * 3)
    listed = Listed(np.array([0, 2]), np.array([2, 3]), np.array([[0, 0.9, 0.1], [0.1, 0, 0.9]]))
    reranker = Reranker(combination={BIAS: -3.0, "listed with its label": 6.0})
    ranking = replace(model, reranker=reranker).rank(
        proposal._replace(listed=listed), proposal.spans, []
    )
    assert (len(proposal.spans), ranking.candidates.rows(model.labels)) == (0, [(0, 2, "TOWN")])
    assert reranker.select(ranking, model.first.schema).rows(model.labels) == [(0, 2, "TOWN")]


def test_a_swapped_in_entry_counts_at_once(swapped, file):
    model = swapped(file(listing({UNLISTED: "ship", SHIP: "town"}), "new.csv"))
    assert found(model, UNLISTED, SHIP, TOWN) == [
        [(UNLISTED, "SHIP", f"Q-{UNLISTED}")],
        [(SHIP, "TOWN", f"Q-{SHIP}")],
        [],
    ]


def test_a_new_type_gets_the_label_that_it_is_given(swapped, file, cli, folder, tmp_path):
    new = file(listing({UNLISTED: "barge"}), "new.csv")
    as_ship = swapped(new, "--label", "barge=SHIP")
    as_town = swapped("--label", "barge=TOWN", source=as_ship.folder)
    for model, label in ((as_ship, "SHIP"), (as_town, "TOWN")):
        assert found(model, UNLISTED) == [[(UNLISTED, label, f"Q-{UNLISTED}")]]
    refused = cli(
        "knowledge", "swap", folder, new, "--label", "barge=BOAT", "--out", tmp_path / "a"
    )
    assert "'BOAT', which the model lacks" in refused.err
    assert not (tmp_path / "a").exists()


def test_rules_and_knowledge_are_swapped_apart(swapped, file):
    rules = f"name,label,rule,id\n{SHIP},,never,\n{UNLISTED},CARGO,always,C-1\n"
    ruled = swapped("--rules", file(rules, "rules.csv"))
    relisted = swapped(file(listing({SHIP: "ship", TOWN: "ship"}), "new.csv"), source=ruled.folder)
    for model, label in ((ruled, "TOWN"), (relisted, "SHIP")):
        assert model.labels == ["SHIP", "TOWN", "CARGO"]
        assert found(model, SHIP, TOWN, UNLISTED) == [
            [],
            [(TOWN, label, f"Q-{TOWN}")],
            [(UNLISTED, "CARGO", "C-1")],
        ]


def test_a_type_that_no_entry_has_is_named(cli, folder, tmp_path):
    result = cli("knowledge", "swap", folder, "--label", "shpi=SHIP", "--out", tmp_path / "a")
    assert "no entry has the type 'shpi'" in result.err
    assert "include: ship, town" in result.err


def test_a_model_that_marks_no_names_still_gives_ids(swapped, file, cli, tmp_path):
    rules = file("name,label\nAshvale,PLACE\n", "rules.csv")
    arguments = file(listing({"Ashvale": "town"})), "--rules", rules, "--label", "town=PLACE"
    model = swapped(*arguments, source=ROOT / "tests/stored/model-5")
    assert cli("export", model.folder, "--out", tmp_path / "light").code == 0
    for one in (model, relook.load(tmp_path / "light")):
        assert ("Ashvale", "PLACE", "Q-Ashvale") in found(one, "Ashvale")[0]


def test_a_released_model_takes_rules(swapped, file):
    old, rules = ROOT / "tests/stored/model-5", file("pattern,label\nX\\d+,CODE\n", "rules.csv")
    (document,) = swapped("--rules", rules, source=old).predict("order X12")
    assert relook.Entity(6, 9, "CODE", "X12", 1.0) in document.entities


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([Rule(name=SHIP, label="TOWN")], [(SHIP, "TOWN")]),
        ([Rule(name=SHIP, label="SHIP")], [(SHIP, "SHIP")]),
        ([Rule(name=f"the {SHIP}", label="NEW")], [(f"the {SHIP}", "NEW")]),
        ([Rule(pattern="th.", label="NEW")], [("the", "NEW"), (SHIP, "SHIP")]),
        ([Rule(name=SHIP, rule="never")], []),
        ([Rule(name=SHIP, label="SHIP", rule="never")], []),
        ([Rule(name=SHIP, label="TOWN", rule="never")], [(SHIP, "SHIP")]),
        ([Rule(name=SHIP, label="NEW"), Rule(name=SHIP, rule="never")], []),
        ([Rule(name=SHIP, label="A"), Rule(name=SHIP, label="B")], [(SHIP, "A")]),
        ([Rule(name=SHIP, label="A"), Rule(name=f"the {SHIP}", label="B")], [(f"the {SHIP}", "B")]),
        (
            [Rule(pattern=rf"{SHIP} \.", label="A"), Rule(name=f"the {SHIP}", label="B")],
            [(f"the {SHIP}", "B")],
        ),
    ],
)
def test_never_beats_always_and_always_beats_the_model(model, rules, expected):
    documents = replace(model, rules=Rules(rules)).predict(["", f"the {SHIP} ."], explain=True)
    assert [[(e.text, e.label) for e in d.entities] for d in documents] == [[], expected]


def test_an_explanation_names_the_rule_and_its_place(swapped, file):
    rules = file(f"name,label,rule\n{SHIP},,never\n{TOWN},TOWN,always\n", "rules.csv")
    texts = [f"the {name} ." for name in (SHIP, TOWN)]
    barred, forced = swapped("--rules", rules).predict(texts, explain=True)
    (why,) = (why for why in barred.explanations if why.rule)
    assert why.rule == f"never an entity: {SHIP} (rules.csv, line 2)"
    assert ([e.label for e in why.first], why.final) == (["SHIP"], [])
    (why,) = (why for why in forced.explanations if why.rule)
    assert why.rule == f"always TOWN: {TOWN} (rules.csv, line 3)"
    assert [(e.score, e.id, e.name) for e in why.final] == [(1, f"Q-{TOWN}", TOWN)]


def test_files_swapped_under_a_model_on_a_server_need_no_server(cli, file, tmp_path):
    served, stored = tmp_path / "served", ROOT / "tests/stored"
    shutil.copytree(stored / "model-5-span", served, ignore=shutil.ignore_patterns("index"))
    shutil.copytree(stored / "server-index-1", served / "index")
    new = file(listing({"chs": "ship"}))
    result = cli("knowledge", "swap", served, new, "--out", tmp_path / "new")
    assert "on a server, but" in result.err
    (document,) = relook.load(tmp_path / "new").predict("y , chs .")
    assert (document.entities[1].id, document.fallback) == ("Q-chs", None)


def test_models_that_differ_only_in_their_knowledge_are_told_apart(swapped, file):
    one, other = (swapped(file(listing({SHIP: kind}))) for kind in ("ship", "town"))
    pickled = pickle.dumps(one)
    shutil.rmtree(one.folder)
    other.folder.rename(one.folder)
    with pytest.raises(relook.RelookError, match="is not the model that was pickled"):
        pickle.loads(pickled)


def test_the_card_has_samples_and_only_its_own_scores(folder, swapped, file, tmp_path, monkeypatch):
    shutil.copytree(folder.parents[1], tmp_path / "w")
    monkeypatch.chdir(tmp_path / "w")
    rules = file("pattern,rule\n\\w+,never\n", "rules.csv")
    params = Path("params.yaml")
    params.write_text(changed_params(params, {"rules.files": [str(rules)]}))
    for stage in ("plan", "package"):
        run_stage(stage, None)
    before, after = relook.load(folder).card, relook.load("artifacts/model").card
    assert before["dev"]["f1"] > after["dev"]["f1"] == 0
    assert len(after["samples"]) == 3
    assert set(after["samples"]) <= set(NAMES)  # Listed names, and no labelled text.
    assert "dev" not in swapped("--rules", rules).card
    assert swapped(file("name,type\nBrindle,ship\n", "one.csv")).card["samples"] == ["Brindle"]


def test_a_name_table_with_a_quarter_zeroed_is_refused(folder, tmp_path):
    hashes = shutil.copytree(folder, tmp_path / "copy") / "names/hashes.npy"
    whole = hashes.read_bytes()
    hashes.write_bytes(whole[: len(whole) * 3 // 4].ljust(len(whole), b"\0"))
    with pytest.raises(relook.RelookError, match=r"hashes\.npy"):
        relook.load(tmp_path / "copy")
