"""Does the knowledge pay? A workspace's model against its controls. See docs/knowledge.md."""

import argparse
import os
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from record import RESULTS
from study.arms import ARMS
from study.presets import SMALL, make_workspace
from study.whole import run_study

from relook.errors import RelookError
from relook.storage import read_json, write_json

STUDY = RESULTS / "knowledge-study.json"


def main(given: argparse.Namespace) -> None:
    if given.preset:
        make_workspace(given.workspace, given.preset, given.data)
    os.chdir(given.workspace)
    study = run_study(given.arms, given.seeds, test=given.test)
    if given.record:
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
    choices = [*(arm for arm in ARMS if arm != "snippets"), "two_bases"]
    usual = ["control", "shuffled", "two_bases"]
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
