"""Information extractors that look up what they are unsure of, and read again.

The names in `__all__` are the public API. Every submodule is private.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from relook.display.tables import to_dataframe
from relook.document import Document, Entity, Explanation, Hit, Relation
from relook.errors import RelookError

if TYPE_CHECKING:
    from relook.inference.extractor import Extractor

__all__ = [
    "Document",
    "Entity",
    "Explanation",
    "Hit",
    "Relation",
    "RelookError",
    "load",
    "to_dataframe",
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

    if str(path).startswith("models:"):
        from relook.pipeline.mlflow.download import model_folder

        path = model_folder(str(path))
    return load_extractor(Path(path))
