"""A study of the current workspace, from running its arms to what is recorded."""

from collections.abc import Sequence
from typing import Any

from record import portable, provenance
from study.arms import SPLITS, run_arms
from study.comparison import compare, table
from study.workspace import changed

from relook.io import read_documents
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.pipeline.workspace import Changes


def run_study(
    names: Sequence[str], seeds: Sequence[int] | None, *, test: bool, always: Changes | None = None
) -> dict[str, Any]:
    """Also prints each split's table."""
    settings = workspace_settings()
    seeds = list(dict.fromkeys(seeds or [settings.seed]))
    arms = run_arms(["knowledge", *names], seeds, test=test, always=always)
    train, scores = read_documents(layout.TRAIN), {}
    for split in arms["base"].predicted:
        predicted = {name: arm.predicted[split] for name, arm in arms.items()}
        scores[split] = compare(train, read_documents(SPLITS[split]), predicted)
        print(f"\n{table(split, scores[split])}")
    with changed(always or {}):
        params = recorded_params()
    return {
        "seeds": seeds,
        "scores": scores,
        "params": params,
        **provenance(),
        "runs": {name: arm.runs for name, arm in arms.items() if arm.runs},
    }


def recorded_params() -> dict[str, Any]:
    return portable(workspace_settings().model_dump(exclude={"tracking"}))
