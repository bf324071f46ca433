"""A first look's scores for dev, kept beside its weights so that no later stage reads dev again.

They are filed by the encoder's input. A text whose name matches have changed since is read anew.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from relook.models.families import DEV_SCORES, save_model
from relook.models.model import Model
from relook.tokenization import TokenBatch


def save_with_dev_scores(
    model: Model, weights: Mapping[str, Any], dev: TokenBatch, folder: Path
) -> None:
    model.network.load_state_dict(weights)
    save_model(model, folder, weights)
    rows = model.rows(dev, *model.windows(dev).T[:2])
    scored = zip(rows, model.score(rows), strict=True)
    save_file({row.key: np.ascontiguousarray(one) for row, one in scored}, folder / DEV_SCORES)


def with_dev_scores(model: Model, folder: Path) -> Model:
    """`folder` is where it was trained. In int8, its scores are others."""
    if model.network.runtime != "int8":
        model.known = load_file(folder / DEV_SCORES)
    return model
