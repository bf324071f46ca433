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


def load(path: str | os.PathLike[str]) -> "Extractor":
    """Open a model folder, such as `artifacts/model`, for prediction."""
    # Importing torch takes seconds, which `relook --help` should not pay.
    from relook.inference.extractor import Extractor
    from relook.inference.loading import load_looks

    return Extractor(load_looks(Path(path)))
