"""`review`'s tasks, out to the annotation tools and back.

exports/ holds what doccano 1.8.4 and Label Studio 1.23.2 exported after they imported the tasks
for GUESSES, whose texts are invented. In each, "Port Eddish" was then relabelled through the API:
in Label Studio, by a second annotation.
"""

import json
from dataclasses import replace

import pytest
from support import ROOT, linked, marked, read_lines_of_json

from relook.corpus.tasks import doccano_advice, doccano_task, label_studio_task

EXPORTS = ROOT / "tests" / "exports"
GUESSES = [
    linked(
        "🎉 Mirela Tosk joined the Bank of Ashvale.",
        [(2, 13, "PER"), (25, 40, "ORG"), (33, 40, "LOC")],
        [(0, 1, "works_for"), (1, 2, "based_in")],
    ),
    linked("岑望舒👍🏽到了青岚市。", [(0, 3, "PER"), (7, 10, "LOC")], [(0, 1, "based_in")]),
    marked("Nothing moved today."),
    marked("Fog closed\n[Port Eddish|LOC]."),
]
CORRECTED = [*GUESSES[:3], marked("Fog closed\n[Port Eddish|ORG].")]
UNRELATED = [replace(document, relations=[]) for document in CORRECTED]
UNNESTED = [replace(UNRELATED[0], entities=UNRELATED[0].entities[:2]), *UNRELATED[1:]]


@pytest.mark.parametrize(
    ("name", "documents", "warning"),
    [
        ("doccano_relations.jsonl", CORRECTED, "(and 2 more): texts that still hold the model's"),
        ("doccano_no_overlaps.jsonl", UNNESTED, "(and 2 more): texts that still hold the model's"),
        ("label_studio.json", CORRECTED, "several annotations"),
        ("label_studio_min.json", UNRELATED, "JSON-MIN holds no relations"),
    ],
)
def test_a_real_export_reads_back(cli, name, documents, warning):
    result = cli("convert", EXPORTS / name)
    assert result.records == [document.to_dict() for document in documents]
    assert warning in result.err


def test_the_tasks_are_still_those_that_the_tools_took():
    exported = read_lines_of_json(EXPORTS / "doccano_relations.jsonl")
    studio = json.loads((EXPORTS / "label_studio.json").read_text(encoding="utf-8"))
    for guess, row, item in zip(GUESSES, exported, studio, strict=True):
        task = doccano_task(guess, row["meta"], relations=True)
        assert task.keys() == row.keys() - {"id", "Comments"}
        assert (task["meta"], task["relook_guess"]) == (row["meta"], row["relook_guess"])
        scored = replace(guess, entities=[replace(e, score=0.5) for e in guess.entities])
        task = label_studio_task(scored, row["meta"])
        assert task["data"] == item["data"]
        assert task["predictions"][0]["result"] == item["annotations"][0]["result"]


@pytest.mark.parametrize("name", ["doccano_relations.jsonl", "doccano_no_overlaps.jsonl"])
def test_unchanged_guesses_can_be_dropped(cli, name):
    result = cli("convert", EXPORTS / name, "--unchanged-guesses", "drop")
    assert result.records == [CORRECTED[3].to_dict()]


def test_a_run_of_unchanged_guesses_is_refused_until_the_user_chooses(cli, file):
    guesses = [marked(f"[Feld|PER] left {n}") for n in range(30)]
    tasks = [doccano_task(guess, {}, relations=False) for guess in guesses]
    path = file([task | {"label": [[0, 4, "ORG"]]} for task in tasks[:10]] + tasks[10:])
    refused = cli("convert", path)
    assert (refused.code, refused.out) == (1, "")
    assert "line 11: 20 texts in a row" in refused.err and "--unchanged-guesses" in refused.err
    assert len(cli("convert", path, "--unchanged-guesses", "drop").records) == 10
    assert len(cli("convert", path, "--unchanged-guesses", "keep").records) == 30


@pytest.mark.parametrize("tool", ["doccano", "brat"])
def test_a_run_of_unopened_texts_is_refused_but_scattered_empty_ones_are_read(cli, file, tool):
    def export(name, labelled):
        if tool == "doccano":
            return file([{"text": "Feld", "label": [[0, 4, "PER"]] * n} for n in labelled], name)
        for number, count in enumerate(labelled):
            file("Feld", f"{name}/{number:02}.txt")
            folder = file("T1\tPER 0 4\tFeld" * count, f"{name}/{number:02}.ann").parent
        return folder

    assert len(cli("convert", export("scattered", [1, 0, 0] * 10)).records) == 30
    path = export("unfinished", [1] * 10 + [0] * 20)
    refused = cli("convert", path)
    assert (refused.code, refused.out) == (1, "")
    assert "20 texts in a row have no entities" in refused.err and "--empty-texts" in refused.err
    assert len(cli("convert", path, "--empty-texts", "drop").records) == 10
    assert len(cli("convert", path, "--empty-texts", "keep").records) == 30


def test_the_advice_asks_for_overlapping_spans_only_if_some_are_nested():
    assert "Allow overlapping spans" in doccano_advice(GUESSES, relations=True)
    assert "overlapping" not in doccano_advice(GUESSES[1:], relations=True)
