"""Does the knowledge pay? A workspace's model against its controls. See docs/knowledge.md."""

import argparse
import os
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from record import RESULTS, portable
from study.arms import ARMS, SPLITS, run_arms
from study.comparison import compare, table
from study.workspace import make_or_check

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.pipeline.record import hardware, library_commit
from relook.pipeline.workspace import existing, preset_changes
from relook.storage import read_documents, read_json, write_json

STUDY = RESULTS / "knowledge-study.json"
_QUICK = {
    "folds": [0, 1],
    "train.learning_rate": 1e-4,
    "train.head_learning_rate": 2e-3,
    "train.average": True,
    "jackknife.checkpoints": 2,
    "fusion.epochs": 2,
    "fusion.knowledge_pieces": 32,
    "package.precision": "fp32",  # Else rounding would add its noise to some arms.
}
SMALL = {
    "wnut17-small": {**_QUICK, "encoder.name": "sentence-transformers/all-MiniLM-L6-v2"},
    "msra-2k-small": {**_QUICK, "encoder.layers": 4},
}
MORE_KNOWLEDGE = {"msra-2k-small": ["kb/zh/zhwiki_titles.txt.xz"]}


def main(given: argparse.Namespace) -> None:
    if given.preset:
        changes = preset_changes(given.preset.removesuffix("-small"), given.data)
        for file in MORE_KNOWLEDGE.get(given.preset, ()):
            changes.setdefault("knowledge.files", []).append(str(existing(given.data / file)))
        make_or_check(given.workspace, given.preset, changes | SMALL.get(given.preset, {}))
    os.chdir(given.workspace)
    settings = workspace_settings()
    seeds = list(dict.fromkeys(given.seeds or [settings.seed]))
    arms = run_arms(["knowledge", *given.arms], seeds, test=given.test)
    train, scores = read_documents(layout.TRAIN), {}
    for split in arms["base"].predicted:
        predicted = {name: arm.predicted[split] for name, arm in arms.items()}
        scores[split] = compare(train, read_documents(SPLITS[split]), predicted)
        print(f"\n{table(split, scores[split])}")
    if given.record:
        study = {
            "seeds": seeds,
            "scores": scores,
            "params": portable(settings.model_dump(exclude={"tracking"})),
            "commit": library_commit(),
            "hardware": hardware(),
            "runs": {name: arm.runs for name, arm in arms.items() if arm.runs},
        }
        record(given.preset, study)


def record(preset: str, study: dict[str, Any]) -> None:
    """The two gains are means over those small settings that have been run, on test."""
    presets = (read_json(STUDY)["presets"] if STUDY.exists() else {}) | {preset: study}
    small = {name: presets[name] for name in SMALL if name in presets}
    finals = [one["scores"]["test"]["knowledge"] for one in small.values()]
    gains = {
        f"gain_{key}": fmean(final[key]["gain"] for final in finals) if finals else None
        for key in ("over_base", "over_control")
    }
    seeds = {name: one["seeds"] for name, one in small.items()}
    write_json(STUDY, {**gains, "gains_rest_on": seeds, "presets": presets})


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="its artifacts are overwritten")
    parser.add_argument("--preset", help=f"makes the workspace. Also {' and '.join(SMALL)}")
    parser.add_argument("--data", type=Path, help="as for `relook init`")
    parser.add_argument("--seeds", type=int, nargs="+")
    choices, usual = [*ARMS, "two_bases"], ["control", "shuffled", "two_bases"]
    parser.add_argument("--arms", nargs="+", choices=choices, default=usual)
    parser.add_argument("--test", action="store_true", help="only once the design is fixed")
    parser.add_argument("--record", action="store_true", help=f"keep it in {STUDY.name}")
    given = parser.parse_args()
    if given.record and not (given.preset and given.test and "control" in given.arms):
        parser.error("--record needs --preset, --test and the control")
    if bool(given.preset) != bool(given.data):
        parser.error("--preset and --data go together")
    if not (given.workspace.is_dir() or given.preset):
        parser.error(f"{given.workspace} does not exist. To make it, give --preset and --data")
    return given


if __name__ == "__main__":
    try:
        main(arguments())
    except RelookError as error:
        sys.exit(f"error: {error}")
