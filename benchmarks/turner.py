"""TURNER's own studies, on a small setting: ablations, samplers and sources.

The span scorer and swapped names are off in every arm, since they are no part of the paper.
"""

import argparse
import os
import sys
from pathlib import Path

from record import RESULTS, replace_part
from study.arms import SNIPPETS
from study.presets import SMALL, make_workspace
from study.snippets import pool_snippets
from study.whole import run_study

from relook.errors import RelookError

_ABLATIONS = ["control", "no_uncertainty", "no_label_embedding", "no_weighted_loss"]
_ARMS = [*_ABLATIONS, "one_checkpoint", "top_k", "mc_dropout"]
_PAPER_PARTS_ALONE = {"tune.scorer": False, "fusion.swaps": 0}
_RECORDED_SEARCHES = [
    f"search/wnut17_snippets/{split}.txt.xz" for split in ("train", "dev", "test")
]


def main(given: argparse.Namespace) -> None:
    make_workspace(given.workspace, given.preset, given.data)
    arms = given.arms
    if given.preset == "wnut17-small":  # Web searches were recorded for this corpus alone.
        searches = (given.data / file for file in _RECORDED_SEARCHES)
        pool_snippets(searches, given.workspace / SNIPPETS)
        arms = [*arms, "snippets"]
    os.chdir(given.workspace)
    study = run_study(arms, given.seeds, test=True, always=_PAPER_PARTS_ALONE)
    replace_part(RESULTS / "turner-study.json", [given.preset], study)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="made if it is not there")
    parser.add_argument("--preset", choices=SMALL, default="wnut17-small")
    parser.add_argument("--data", type=Path, required=True, help="as for `relook init`")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--arms", nargs="+", choices=_ARMS, default=_ARMS)
    try:
        main(parser.parse_args())
    except RelookError as error:
        sys.exit(f"error: {error}")
