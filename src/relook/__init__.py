"""Information extractors that look up what they are unsure of, and read again.

The names in `__all__` are the public API. Every submodule is private.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relook.display.tables import to_dataframe
from relook.distribution import naming_missing_packages, require_full
from relook.document import Document, Entity, Explanation, Hit, Relation
from relook.errors import RelookError

if TYPE_CHECKING:
    from relook.inference.extractor import Extractor
    from relook.pipeline.workspace import File, Files

__all__ = [
    "Document",
    "Entity",
    "Explanation",
    "Hit",
    "Relation",
    "RelookError",
    "load",
    "to_dataframe",
    "train",
]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Or an encoder with only .bin weights would ask the hub to convert them.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
# Threads that spin while they wait make a step three times as long once another job takes a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def load(path: str | os.PathLike[str]) -> "Extractor":
    """Open a model folder, such as `artifacts/model`, or `models:/NAME@ALIAS`, for prediction."""
    # Importing torch takes seconds, which `relook --help` should not pay.
    from relook.inference.loading import load_extractor

    with naming_missing_packages():
        if str(path).startswith("models:"):
            from relook.pipeline.mlflow.download import model_folder

            path = model_folder(str(path))
        return load_extractor(Path(path))


def train(
    directory: "File",
    *,
    train: "Files" = None,
    dev: "File | None" = None,
    test: "File | None" = None,
    knowledge: "Files" = None,
    rules: "Files" = None,
    unlabelled: "Files" = None,
    encoder: "File | None" = None,
    quick: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> "Extractor":
    """`relook init` and `relook run`. In an existing workspace, it changes what is given.

    `settings` are those of params.yaml, as `{"train.epochs": 8}` or `{"train": {"epochs": 8}}`.
    """
    require_full("`relook.train`")
    from relook.pipeline.from_python import run_workspace
    from relook.pipeline.workspace import asked_changes

    asked = asked_changes(train, dev, test, knowledge, rules, unlabelled, encoder, quick=quick)
    return load(run_workspace(Path(directory), asked, settings or {}))
