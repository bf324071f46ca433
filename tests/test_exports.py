"""Annotation tools' exports, and the offsets that they count."""

import json

import pytest
from support import marked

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
        {"id": 3, "body": TEXT, "annotation_id": 8, "ner": [REGION | {"labels": ["LOC"]}]},
        {"id": 3, "body": TEXT, "annotation_id": 9, "ner": [REGION]},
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


@pytest.mark.parametrize(("gap", "unit", "start"), [("🎉", "utf-16", 2), ("\r\n", "crlf-once", 1)])
def test_offsets_that_the_file_cannot_prove_get_a_warning_and_a_setting(
    cli, file, gap, unit, start
):
    path = file([{"text": f"{gap}Feld left", "label": [[start, start + 4, "PER"]]}])
    assert f"{unit} fits too" in cli("convert", path).err
    assert "--offsets" in cli("convert", path).err
    settled = cli("convert", path, "--offsets", unit)
    assert (settled.records, settled.err) == ([marked(f"{gap}[Feld|PER] left").to_dict()], "")


def test_a_span_that_would_split_an_emoji_rules_utf16_out(cli, file):
    result = cli("convert", file([{"text": "🎉Feld left", "label": [[1, 5, "PER"]]}]))
    assert (result.records, result.err) == ([marked("🎉[Feld|PER] left").to_dict()], "")


@pytest.mark.parametrize("span", ["0 4", "1 5"])
def test_brat_with_a_bom_counted_or_not(cli, file, span):
    file("\ufeffFeld left", "brat/a.txt")
    folder = file(f"T1\tPER {span}\tFeld\n", "brat/a.ann").parent
    assert cli("convert", folder).records == [marked("[Feld|PER] left").to_dict()]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"text": TEXT, "spans": []}], "line 1: no labels in a known format (keys: text, spans)"),
        ([EXPECTED[1], {"text": TEXT}], "line 2: entities is missing"),
        ([{"text": TEXT, "label": [[4, 4, "PER"]]}], "end after its start"),
        ([{"text": TEXT, "label": [[0, 4.5, "PER"]]}], "end_offset is 4.5"),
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
    ],
    ids=range(12),
)
def test_refusals(cli, file, content, cause):
    result = cli("convert", file(content))
    assert (result.code, result.out) == (1, "")
    assert cause in result.err
