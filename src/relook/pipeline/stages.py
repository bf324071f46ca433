"""Relook's own stages, as the bundled dvc.yaml defines them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from relook.io import replacing, write_json, write_records
from relook.pipeline import layout
from relook.pipeline.params import read_yaml
from relook.settings import Settings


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


def is_skipped(name: str, settings: Settings) -> bool:
    """Whether a stage needs labelled text, and there is none."""
    return settings.lists_only and bool(own_stages()[name].get("meta", {}).get("learns"))


def skip(name: str, fold: int | None) -> None:
    """DVC wants a stage's output even so. Its other one is its log."""
    out = Path(own_stages()[name]["outs"][0].replace("${item}", str(fold)))
    if out.suffix == ".jsonl":  # No records, which stays true in a later run with no folds.
        write_records(out, [])
    elif out.suffix:
        write_json(out, None)
    else:
        with replacing(out) as folder:
            write_json(folder / "training.json", {"trained": False})


def watched_keys(name: str) -> list[str]:
    """The sections and dotted keys of params.yaml that a stage rests on."""
    stage = own_stages()[name]
    return [*stage.get("params", []), *stage.get("meta", {}).get("settings", [])]
