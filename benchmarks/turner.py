"""TURNER's own studies, on WNUT-17 with a small encoder: ablations, samplers and sources.

The span scorer and swapped names are off in every arm, since they are no part of the paper.
"""

import argparse
import os
import sys
from pathlib import Path

from record import RESULTS
from study.arms import SNIPPETS
from study.presets import make_workspace
from study.snippets import pool_snippets
from study.whole import run_study

from relook.errors import RelookError
from relook.storage import write_json

_ABLATIONS = ["control", "no_uncertainty", "no_label_embedding", "no_weighted_loss"]
_ARMS = [*_ABLATIONS, "one_checkpoint", "top_k", "mc_dropout", "snippets"]
_PAPER_PARTS_ALONE = {"tune.scorer": False, "fusion.swaps": 0}
_RECORDED_SEARCHES = [
    f"search/wnut17_snippets/{split}.txt.xz" for split in ("train", "dev", "test")
]


def main(given: argparse.Namespace) -> None:
    make_workspace(given.workspace, "wnut17-small", given.data)
    pool_snippets((given.data / file for file in _RECORDED_SEARCHES), given.workspace / SNIPPETS)
    os.chdir(given.workspace)
    study = run_study(_ARMS, given.seeds, test=True, always=_PAPER_PARTS_ALONE)
    write_json(RESULTS / "turner-study.json", study)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="made if it is not there")
    parser.add_argument("--data", type=Path, required=True, help="as for `relook init`")
    parser.add_argument("--seeds", type=int, nargs="+")
    try:
        main(parser.parse_args())
    except RelookError as error:
        sys.exit(f"error: {error}")
