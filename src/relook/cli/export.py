"""`relook export`."""

from pathlib import Path
from typing import Annotated

import typer

from relook.distribution import LIGHT
from relook.errors import warn


def export(
    model: Annotated[str, typer.Argument(help="A model folder, or models:/NAME@ALIAS.")],
    out: Annotated[Path, typer.Option(help="The new model folder.")],
) -> None:
    """Write the smallest folder that gives a model's predictions on a CPU."""
    from relook.inference.export import export_model, needs_torch
    from relook.pipeline.mlflow.download import model_folder

    folder = model_folder(model)
    export_model(folder, out)
    print(f"{out}: {_megabytes(out):,.1f} MB, from {_megabytes(folder):,.1f} MB")
    if needs_torch(out):
        warn(f"{model} is not an int8 tagger, so it needs the full distribution, not {LIGHT}.")


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
