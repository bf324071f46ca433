"""Does the knowledge pay? A workspace's model against its controls. See docs/knowledge.md."""

import argparse
import os
import sys
from pathlib import Path

from record import RESULTS
from study.arms import ARMS
from study.presets import SMALL, make_workspace
from study.records import earlier_studies, record
from study.whole import recorded_params, run_study

from relook.errors import RelookError

STUDY = RESULTS / "knowledge-study.json"


def main(given: argparse.Namespace) -> None:
    if given.preset:
        make_workspace(given.workspace, given.preset, given.data)
    os.chdir(given.workspace)
    earlier = []
    if given.add:
        earlier = earlier_studies(STUDY, given.preset, given.seeds, recorded_params())
    study = run_study(given.arms, given.seeds, test=given.test)
    if given.record:
        record(STUDY, given.preset, [*earlier, study])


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
    parser.add_argument("--add", action="store_true", help="beside the preset's recorded seeds")
    given = parser.parse_args()
    if given.add and not (given.record and given.seeds):
        parser.error("--add needs --record and --seeds")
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
