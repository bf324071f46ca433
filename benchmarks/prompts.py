"""Prompts that share a pass against one prompt a pass, on CoNLL04 with a small encoder.

Each way has a model that was trained on it. The figures go to results/prompts.json.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

from record import RESULTS
from span import SMALL, finished_run, workspace_parser
from study.workspace import changed, make_or_check, run_up_to

from relook.document import Document
from relook.errors import RelookError
from relook.evaluation.scores import entity_items, relation_items, strict_scores
from relook.extractor.loading import load_looks
from relook.extractor.looks import Looks
from relook.pipeline import layout
from relook.pipeline.workspace import preset_changes
from relook.storage import read_documents, write_json

PRESET = "conll04"
WAYS = {
    "together": {"span.subject_floor": 0.02},  # The highest that cost no F1 on dev.
    "separately": {"span.ask": "separately", "span.subject_floor": 0.0},
}
ROUNDS = 5


def main(workspace: Path, data: Path) -> None:
    make_or_check(workspace, PRESET, preset_changes(PRESET, data) | SMALL)
    os.chdir(workspace)
    runs, models = {}, {}
    for way, changes in WAYS.items():
        with changed(changes):
            run_up_to("evaluate")
            runs[way], models[way] = finished_run(), load_looks(layout.MODEL)
            if way == "together":
                models["every_subject"] = asking_every_subject(load_looks(layout.MODEL))
    test = read_documents(layout.TEST)
    race = {way: counted(looks, test) for way, looks in models.items()}
    for _ in range(ROUNDS):
        for way, looks in models.items():
            race[way].setdefault("seconds", []).append(timed(looks, test))
    write_json(RESULTS / "prompts.json", {"texts": len(test), "race": race, "runs": runs})


def asking_every_subject(looks: Looks) -> Looks:
    looks.base.settings = looks.base.settings.model_copy(update={"subject_floor": 0.0})
    return looks


def predicted(looks: Looks, gold: list[Document]) -> list[Document]:
    return [trace.final for trace in looks.trace(document.text for document in gold)]


def counted(looks: Looks, gold: list[Document]) -> dict[str, Any]:
    """What the encoder reads, and what comes of it. It also warms the model up."""
    rows = []
    with looks.base.register_forward_pre_hook(lambda _, given: rows.extend(given[0])):
        found = predicted(looks, gold)
    return {
        "passes": sum(len(row.leads) for row in rows),
        "pieces": sum(map(len, rows)),
        "entities": strict_scores(gold, found, entity_items)["f1"],
        "relations": strict_scores(gold, found, relation_items)["f1"],
    }


def timed(looks: Looks, gold: list[Document]) -> float:
    started = time.perf_counter()
    predicted(looks, gold)
    return round(time.perf_counter() - started, 3)


if __name__ == "__main__":
    try:
        main(**vars(workspace_parser(__doc__).parse_args()))
    except RelookError as error:
        sys.exit(f"error: {error}")
