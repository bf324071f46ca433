"""Commands that use the model registry."""

from relook.errors import RelookError
from relook.pipeline.plan import workspace_settings


def rollback() -> None:
    """Move the `champion` alias back to the version that the champion replaced."""
    from relook.pipeline.mlflow.champion import roll_back
    from relook.pipeline.mlflow.store import mlflow_client

    tracking = workspace_settings().tracking
    if tracking.model is None:
        raise RelookError("params.yaml: tracking.model is null, so nothing is registered.")
    with mlflow_client(tracking, "nothing was rolled back") as client:
        print(roll_back(client, tracking.model))
