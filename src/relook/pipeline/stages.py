"""Relook's own stages, as the bundled dvc.yaml defines them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from relook.pipeline import layout
from relook.pipeline.params import read_yaml


@cache
def own_stages() -> dict[str, Any]:
    """Each one's definition, in the order in which they run. `foreach` marks a stage of folds."""
    stages = read_yaml(layout.bundled(layout.GRAPH.name))["stages"]
    return {name: {**stage, **stage.get("do", {})} for name, stage in stages.items()}


def stage_names(folds: Sequence[int]) -> list[str]:
    """As DVC calls them: `train_base`, `train_fold@0`, and so on."""
    names = []
    for name, stage in own_stages().items():
        names += [f"{name}@{fold}" for fold in folds] if "foreach" in stage else [name]
    return names


def watched_keys(name: str) -> list[str]:
    """The sections and dotted keys of params.yaml that a stage rests on."""
    stage = own_stages()[name]
    return [*stage.get("params", []), *stage.get("meta", {}).get("settings", [])]
