"""Annotation tools' exports, and the offsets that they count."""

import json
import zlib

import pytest
from support import linked, marked

from relook.document import Document, Entity, Relation

TEXT, TOKENS = "Orrin Feld left", ["Orrin", "Feld", "left"]
EXPECTED = [marked("No one").to_dict(), marked("[Orrin Feld|PER] left").to_dict()]
REGION = {"start": 0, "end": 10, "text": "Orrin Feld", "labels": ["PER"]}
# An unlabelled record comes first, so that it cannot be what settles the format.
EXPORTS = {
    "canonical": EXPECTED,
    "doccano": [{"text": "No one", "label": []}, {"text": TEXT, "label": [[0, 10, "PER"]]}],
    "doccano 1.0": [{"text": "No one", "labels": []}, {"text": TEXT, "labels": [[0, 10, "PER"]]}],
    "doccano 1.4": [{"data": "No one", "label": []}, {"data": TEXT, "label": [[0, 10, "PER"]]}],
    "doccano relations": [
        {"text": "No one", "entities": [], "relations": []},
        {
            "text": TEXT,
            "entities": [{"id": 4, "start_offset": 0, "end_offset": 10, "label": "PER"}],
        },
    ],
    "label studio min": [
        {"id": 1, "body": "No one", "annotation_id": 7, "created_at": "2024"},
        {"id": 2, "body": "Never opened"},
        {"id": 3, "body": TEXT, "annotation_id": 9, "ner": [REGION]},
        {"id": 3, "body": TEXT, "annotation_id": 8, "ner": [REGION | {"labels": ["LOC"]}]},
    ],
    "label studio ground truth": [
        {"data": {"body": "No one"}, "completions": [{"result": []}]},
        {
            "data": {"body": TEXT},
            "annotations": [
                {"result": [{"type": "labels", "value": REGION}], "ground_truth": True},
                {"result": []},
            ],
        },
    ],
    "label studio taxonomy and other fields": [
        {"data": {"source": "a longer field", "body": "No one"}, "annotations": [{"result": []}]},
        {
            "data": {"source": "a diary", "body": TEXT},
            "annotations": [
                {
                    "result": [
                        {
                            "type": "taxonomy",
                            "value": REGION | {"labels": [], "taxonomy": [["PER"]]},
                        }
                    ]
                }
            ],
        },
    ],
    "doccano with metadata": [
        {"text": "No one", "label": [], "data": {"page": 1}},
        {"text": TEXT, "entities": [], "label": [[0, 10, "PER"]], "data": {"page": 2}},
    ],
    "cluener": [
        {"text": "No one", "label": {}},
        {"text": TEXT, "label": {"PER": {"Orrin Feld": [[0, 9]]}}},
    ],
    "genia": [
        {"tokens": ["No", "one"], "entity_mentions": []},
        {"tokens": TOKENS, "entity_mentions": [{"start": 0, "end": 2, "entity_type": "PER"}]},
    ],
    "spacy": [["No one", {"entities": []}], [TEXT, {"entities": [[0, 10, "PER"]]}]],
    "spacy's to_json": [
        {"text": "No one", "ents": [], "tokens": [{"id": 0, "start": 0, "end": 2}]},
        {"text": TEXT, "ents": [{"start": 0, "end": 10, "label": "PER"}]},
    ],
    "prodigy": [
        {"text": "No one", "answer": "accept"},
        {"text": "Passed over", "answer": "ignore"},
        {"text": TEXT, "answer": "accept", "spans": [{"start": 0, "end": 10, "label": "PER"}]},
    ],
    "cmeee 2": [
        {"text": "No one", "entities": []},
        {
            "text": TEXT,
            "entities": [{"start_idx": 0, "end_idx": 10, "type": "PER", "entity": "Orrin Feld"}],
        },
    ],
    "gliner": [
        {"tokenized_text": ["No", "one"], "ner": []},
        {"tokenized_text": TOKENS, "ner": [[0, 1, "PER"]]},
    ],
    "a pipeline's output": [
        {"text": "No one", "entities": []},
        {
            "text": TEXT,
            "entities": [
                {"start": 0, "end": 5, "entity": "B-PER", "word": "Orrin"},
                {"start": 6, "end": 10, "entity": "I-PER", "word": "Feld"},
                {"start": 11, "end": 15, "entity": "O", "word": "left"},
            ],
        },
    ],
    "characters beside tokens": [
        {"text": "No one", "tokens": ["No", "one"], "entities": []},
        {"text": TEXT, "tokens": TOKENS, "entities": [{"start": 0, "end": 10, "type": "PER"}]},
    ],
    "tokens counted beside a text": [
        {"text": "No one", "tokens": ["No", "one"], "entities": []},
        {"text": TEXT, "tokens": TOKENS, "entities": [{"start": "0", "end": 2.0, "label": "PER"}]},
    ],
    "triples that count tokens": [
        {"text": "No one", "tokens": ["No", "one"], "entities": []},
        {"text": TEXT, "tokens": TOKENS, "entities": [[0, 2, "PER"]]},
    ],
    "tags in one string": [
        {"Text": "No one", "Labels": "O O"},
        {"Text": TEXT, "Labels": "B-PER I-PER O"},
    ],
    "tokens": [
        {"tokens": ["No", "one"], "ner_tags": ["O", "O"]},
        {"tokens": TOKENS, "ner_tags": ["B-PER", "I-PER", "O"]},
    ],
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("indent", ["lines", None, 2])
def test_each_export_as_lines_or_as_an_array(cli, file, name, indent):
    content = EXPORTS[name] if indent == "lines" else json.dumps(EXPORTS[name], indent=indent)
    assert cli("convert", file(content)).records == EXPECTED


def test_numbered_tags_need_their_names(cli, file):
    path = file([{"tokens": TOKENS, "ner_tags": [1, 2, 0]}])
    assert "--tag-names" in cli("convert", path).err
    assert cli("convert", path, "--tag-names", "O,B-PER,I-PER").records == EXPECTED[1:]


def test_the_format_can_be_overridden(cli, file):
    path = file('{"\tO\n')
    assert cli("convert", path).code == 1
    assert cli("convert", path, "--format", "columns").records == [{"text": '{"', "entities": []}]


@pytest.mark.parametrize(
    ("gap", "way", "start"),
    [
        ("👍🏽 ", "utf-16", 5),
        ("👍🏽 ", "code-points", 3),
        ("👍🏽 ", "graphemes", 2),
        ("\r\n", "crlf-once", 1),
    ],
)
def test_whole_words_prove_how_doccano_counted(cli, file, gap, way, start):
    path = file([{"text": f"{gap}Leeds wins again", "label": [[start, start + 5, "LOC"]]}])
    expected = [marked(f"{gap}[Leeds|LOC] wins again").to_dict()]
    assert (
        cli("convert", path).records == cli("convert", path, "--offsets", way).records == expected
    )


def test_without_proof_doccano_counts_utf16_and_a_warning_names_the_setting(cli, file):
    path = file([{"text": "🎉青岚市到了", "label": [[2, 5, "LOC"]]}])
    result = cli("convert", path)
    assert result.records == [marked("🎉[青岚市|LOC]到了").to_dict()]
    assert "code-points fits too" in result.err and "--offsets" in result.err
    settled = cli("convert", path, "--offsets", "code-points")
    assert (settled.records, settled.err) == ([marked("🎉青[岚市到|LOC]了").to_dict()], "")


def test_spans_that_nearly_all_cut_a_word_are_refused_unless_confirmed(cli, file):
    path = file([{"text": TEXT, "entities": [{"start": 0, "end": 9, "label": "PER"}]}] * 5)
    assert "line 1: nearly all spans cut a word" in cli("convert", path).err
    assert len(cli("convert", path, "--offsets", "code-points").records) == 5


def test_a_span_that_would_split_an_emoji_rules_utf16_out(cli, file):
    result = cli("convert", file([{"text": "🎉Feld left", "label": [[1, 5, "PER"]]}]))
    assert result.records == [marked("🎉[Feld|PER] left").to_dict()]


@pytest.mark.parametrize("span", ["0 4", "1 5"])
def test_brat_with_a_bom_counted_or_not(cli, file, span):
    file("\ufeffFeld left", "brat/a.txt")
    folder = file(f"T1\tPER {span}\tFeld\n", "brat/a.ann").parent
    assert cli("convert", folder).records == [marked("[Feld|PER] left").to_dict()]


def test_a_brat_event_leaves_no_entity(cli, file):
    file("Feld left", "brat/a.txt")
    lines = ["T1\tPER 0 4\tFeld", "T2\tGo 5 9\tleft", "E1\tGo:T2 Who:T1", "R1\tx Arg1:T1 Arg2:T2"]
    result = cli("convert", file("\n".join(lines), "brat/a.ann").parent)
    assert result.records == [marked("[Feld|PER] left").to_dict()]
    assert "events, with their triggers" in result.err


def test_a_prediction_reads_back_with_its_ids(cli, file):
    entities = [
        Entity(0, 10, "PER", "Orrin Feld", 0.9, "7157", "Feld"),
        Entity(11, 15, "X", "left", 0.6),
    ]
    predicted = Document(TEXT, entities, [Relation(0, 1, "did", 0.5)]).to_dict()
    (record,) = cli(
        "convert", file([{"tokens": TOKENS, "ner_tags": ["O"] * 3} | predicted])
    ).records
    assert record == {
        "text": TEXT,
        "entities": [
            {"start": 0, "end": 10, "label": "PER", "id": "7157"},
            {"start": 11, "end": 15, "label": "X"},
        ],
        "relations": [{"head": 0, "tail": 1, "label": "did"}],
    }


@pytest.mark.parametrize(
    ("ids", "ends"), [(["T2", "T1"], ["T2", "T1"]), ([1, 0], [1, 0]), ([7, 8], [0, 1])]
)
def test_serial_numbers_join_relations_and_are_not_kept(cli, file, ids, ends):
    expected = linked(TEXT, [(0, 10, "PER"), (11, 15, "X")], [(0, 1, "did")]).to_dict()
    entities = [
        entity | {"id": name} for entity, name in zip(expected["entities"], ids, strict=True)
    ]
    relations = [{"head": ends[0], "tail": ends[1], "label": "did"}]
    path = file([{"text": TEXT, "entities": entities, "relations": relations}])
    assert cli("convert", path).records == [expected]


@pytest.mark.parametrize(
    ("key", "ids", "kept"),
    [
        ("id", [[7157, 672], [7157, 90]], [["7157", "672"], ["7157", "90"]]),
        ("id", [[7157.0, None], [7157.0, -1]], [["7157", None], ["7157", None]]),
        ("id", [[1, 2], [1, 3]], None),
        ("id", [[40, 41], [977, 978]], None),
        ("kb_id", [[1, 2], [1, 3]], [["1", "2"], ["1", "3"]]),
    ],
)
def test_integer_ids_are_links_unless_they_only_count_the_spans(cli, file, key, ids, kept):
    records = [marked(f"[Feld|PER] left [{port}|LOC]").to_dict() for port in ("Ely", "Ayr")]
    for record, numbers in zip(records, ids, strict=True):
        for entity, number in zip(record["entities"], numbers, strict=True):
            entity[key] = number
    result = cli("convert", file(records))
    found = [[entity.get("id") for entity in record["entities"]] for record in result.records]
    assert (found, "running numbers" in result.err) == (kept or [[None] * 2] * 2, not kept)


@pytest.mark.parametrize("labels", [["E-mail"], ["B-cell", "PER"], ["U-Bahn", "S-Bahn"]])
def test_a_label_that_only_opens_like_a_tag_stays(cli, file, labels):
    records = [marked(f"[Feld|{label}] left").to_dict() for label in labels]
    assert cli("convert", file(records)).records == records


def test_a_repeated_name_in_duie_is_related_at_its_nearest(cli, file):
    triple = {"predicate": "住", "subject": "岑望", "subject_type": "人", "object_type": "地"}
    text = "岑望说：岑望住青岚，不住青岚山。"
    triples = [triple | {"object": name} for name in ("青岚", "青岚山", "临溪")]
    result = cli("convert", file([{"text": text, "spo_list": triples}]))
    entities = [(0, 2, "人"), (4, 6, "人"), (7, 9, "地"), (12, 15, "地")]
    assert result.records == [linked(text, entities, [(1, 2, "住"), (1, 3, "住")]).to_dict()]
    assert "occurs twice" in result.err and "not both in the text" in result.err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.spacy", zlib.compress(b"\x85\xa7version"), "spaCy DocBin"),
        ("a.xmi", '<?xml version="1.0"?>\n<xmi:XMI/>', "XML"),
        ("a.txt", "<doc>\n<s>Orrin Feld left</s>\n</doc>", "XML"),
    ],
)
def test_a_format_that_is_not_read_is_named(cli, file, name, content, cause):
    assert cause in cli("convert", file(content, name)).err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"text": TEXT, "spans": []}], "line 1: no labels in a known format (keys: text, spans)"),
        ([{"text": {"0": TEXT}, "entities": {"0": []}}], 'orient="records"'),
        ([{"text": TEXT, "label": ["spam"]}], "'spam' is a class of the whole text"),
        ([EXPECTED[1], {"text": TEXT}], "line 2: entities is missing"),
        ([{"text": TEXT, "label": [[4, 4, "PER"]]}], "end after its start"),
        ([{"text": TEXT, "label": [[0, 4.5, "PER"]]}], "end is 4.5"),
        (
            [{"text": TEXT, "label": {"PER": {"Feld": [[0, 3]]}}}],
            "covers 'Orri', but the file quotes",
        ),
        ([{"tokens": TOKENS, "ner_tags": ["O"]}], "3 tokens but 1 tags"),
        ([{"tokens": TOKENS, "entities": [{"start": 2, "end": 4, "type": "X"}]}], "has 3 tokens"),
        ([{"text": "a" * 1_000_001, "entities": []}], "limit of 1,000,000"),
        ('{"text": "a", "entities": []}\n{"text": \n', "line 2: not valid JSON"),
        ('[\n\n{"text": "a"},,\n]', "line 3"),
        ("a b c####[([0, 2], [1], 'POS')]", "not one run"),
        ('// exported in May\n[\n {\n  "text": "a"}]', "line 2: JSON starts here"),
        ([{"text": TEXT, "label": [[0, 10, "PER I-PER O"]]}], "holds several tags"),
        (
            [
                {
                    "tokens": TOKENS,
                    "entities": [{"start": 0, "end": 1, "type": "X", "mention": TEXT}],
                }
            ],
            "covers 'Orrin', but the file quotes",
        ),
        ([{"text": TEXT, "answer": "accept", "_view_id": "ner"}], "a yes or no to one span"),
        ("1|t|Vexolin.\n1\t0\t6\tVexolin\tChemical\tX1\n", "covers 'Vexoli'"),
        (
            [
                {
                    "text": TEXT,
                    "tokens": [{"start": 0, "end": 5}],
                    "spans": [
                        {"start": 0, "end": 4, "token_start": 0, "token_end": 0, "label": "X"}
                    ],
                }
            ],
            "covers 'Orri', but the file quotes it as 'Orrin'",
        ),
    ],
    ids=range(19),
)
def test_refusals(cli, file, content, cause):
    result = cli("convert", file(content))
    assert (result.code, result.out) == (1, "")
    assert cause in result.err
