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
from relook.inference.loading import load_looks
from relook.inference.looks import Looks
from relook.io import read_documents, write_json
from relook.metrics import entity_items, relation_items, strict_scores
from relook.pipeline import layout
from relook.pipeline.workspace import preset_changes

PRESET = "conll04"
WAYS = {"together": {}, "separately": {"span.ask": "separately", "span.subject_floor": 0.0}}
# Every floor above 0 trains the same model, so one model serves to try them all.
FLOORS = (0.0, 0.005, 0.01, 0.02, 0.05, 0.1)
MAX_DEV_LOSS = 0.005
EPOCHS, ROUNDS = 4, 3


def main(workspace: Path, data: Path) -> None:
    make_or_check(
        workspace, PRESET, preset_changes(PRESET, data) | SMALL | {"train.epochs": EPOCHS}
    )
    os.chdir(workspace)
    runs, models = {}, {}
    for way, changes in WAYS.items():
        with changed(changes):
            run_up_to("evaluate")
            runs[way], models[way] = finished_run(), load_looks(layout.MODEL)
            if way == "together":
                models["with_floor"] = load_looks(layout.MODEL)
    dev, test = read_documents(layout.DEV), read_documents(layout.TEST)
    set_floor(models["together"], 0.0)
    floors = choose_floor(models["with_floor"], dev)
    race = {way: counted(looks, test) for way, looks in models.items()}
    for _ in range(ROUNDS):
        for way, looks in models.items():
            race[way].setdefault("seconds", []).append(timed(looks, test))
    figures = {"texts": len(test), "race": race, "floors": floors, "runs": runs}
    write_json(RESULTS / "prompts.json", figures)


def choose_floor(looks: Looks, dev: list[Document]) -> dict[str, Any]:
    """Gives the model the highest floor that loses next to no relation F1 on dev."""
    tried = []
    for floor in FLOORS:
        set_floor(looks, floor)
        tried.append({"floor": floor, **counted(looks, dev)})
    enough = tried[0]["relations"] - MAX_DEV_LOSS
    chosen = max(one["floor"] for one in tried if one["relations"] >= enough)
    set_floor(looks, chosen)
    return {"chosen": chosen, "max_loss": MAX_DEV_LOSS, "dev": tried}


def set_floor(looks: Looks, floor: float) -> None:
    looks.base.settings = looks.base.settings.model_copy(update={"subject_floor": floor})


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
