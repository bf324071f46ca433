"""FSUIE's ablation and low-resource runs, and the second look, on 15res with a small encoder.

Each run is kept in results/span-study.json as it ends, in place of that arm's run with that seed.
"""

import argparse
import os
import sys
from itertools import product
from pathlib import Path
from typing import Any

from record import RESULTS, portable, provenance, replace_part
from study.workspace import changed, make_or_check, run_up_to

from relook.errors import RelookError
from relook.io import read_json
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.pipeline.workspace import Changes, existing, preset_changes

STUDY = RESULTS / "span-study.json"
PRESET = "15res"
KNOWLEDGE = "kb/en/en_triples.csv.xz"
SMALL = {
    "encoder.name": "sentence-transformers/all-MiniLM-L6-v2",
    "data.seed": 13,
    "train.epochs": 5,
    "train.learning_rate": 2e-4,
    "train.head_learning_rate": 2e-3,
    "jackknife.epochs": 5,
    "jackknife.checkpoints": 2,
    "fusion.epochs": 3,
    "fusion.knowledge_pieces": 32,
    "package.precision": "fp32",  # Else rounding would add its noise to some arms.
}
ABLATION = ("neither", "loss", "attention", "both")


def arms(knowledge: Path) -> dict[str, Changes]:
    no_loss, no_attention = {"span.fuzzy_loss": False}, {"span.fuzzy_attention": False}
    neither = no_loss | no_attention
    # Four times the epochs, as in the paper.
    quarter, twentieth = ({"data.fraction": share, "train.epochs": 20} for share in (0.25, 0.05))
    second_look = {"folds": [0, 1], "knowledge.files": [str(knowledge)]}
    return {
        "neither": neither,
        "loss": no_attention,
        "attention": no_loss,
        "both": {},
        "neither_25": neither | quarter,
        "both_25": quarter,
        "neither_5": neither | twentieth,
        "both_5": twentieth,
        "second_look": second_look,
        "control": second_look | {"fusion.retrieval": False},
    }


def main(given: argparse.Namespace) -> None:
    changes = arms(existing(given.data) / KNOWLEDGE)
    make_or_check(given.workspace, PRESET, preset_changes(PRESET, given.data) | SMALL)
    os.chdir(given.workspace)
    for seed, name in product(given.seeds, given.arms):
        with changed(changes[name] | {"seed": seed}):
            run_up_to("evaluate")
            run = finished_run()
        replace_part(STUDY, [name, str(seed)], run)


def finished_run() -> dict[str, Any]:
    return {
        "metrics": {split: headline(one) for split, one in read_json(layout.METRICS).items()},
        "curves": read_json(layout.LOGS / "train_base.json")["curves"],
        "attention_spans": read_json(layout.DETAILS)["attention_spans"],
        "tuning": read_json(layout.TUNING)["chosen"],
        "params": portable(workspace_settings().model_dump(exclude={"tracking"})),
        "data_sha256": read_json(layout.PLAN / "prepare.json")["files"],
        **provenance(),
    }


def headline(metrics: dict[str, Any]) -> dict[str, Any]:
    looks = {
        look: {"entities": metrics[look]["f1"], "triplets": metrics[look]["relations"]["f1"]}
        for look in ("base", "final")
    }
    return looks | {"lookup_rate": metrics["lookup_rate"]}


def workspace_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workspace", type=Path, help="made if it is not there")
    parser.add_argument("--data", type=Path, required=True, help="as for `relook init`")
    return parser


def arguments() -> argparse.Namespace:
    parser = workspace_parser(__doc__)
    parser.add_argument("--arms", nargs="+", choices=arms(Path(KNOWLEDGE)), default=ABLATION)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    return parser.parse_args()


if __name__ == "__main__":
    try:
        main(arguments())
    except RelookError as error:
        sys.exit(f"error: {error}")
