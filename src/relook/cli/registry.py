"""Commands that use the model registry."""

from typing import Annotated

import typer

from relook.errors import RelookError
from relook.pipeline.plan import workspace_settings


def rollback() -> None:
    """Move the `champion` alias back to the version that the champion replaced."""
    from relook.pipeline.mlflow.champion import roll_back
    from relook.pipeline.mlflow.store import mlflow_client

    tracking = workspace_settings().tracking
    if tracking.model is None:
        raise RelookError("params.yaml: tracking.model is null, so nothing is registered.")
    with mlflow_client(tracking, "nothing was rolled back", create=False) as client:
        print(roll_back(client, tracking.model))


def clean(
    shared: Annotated[
        bool,
        typer.Option("--shared", help="Also remove tracking.model's old versions from a server."),
    ] = False,
) -> None:
    """Free the disk that old runs hold: in MLflow, in DVC's cache and in checkpoints.

    It keeps the champion, the version before it, and all that an alias or dvc.lock names.
    """
    from relook.pipeline import cleaning

    for line in cleaning.clean(workspace_settings().tracking, shared=shared):
        print(line)
