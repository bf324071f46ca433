"""Reaching the MLflow store, and speaking of its failures without its password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from relook.errors import RelookError
from relook.pipeline.mlflow import local
from relook.settings import TrackingSettings

LOCAL_STORE = "sqlite:///mlflow.db"
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # By default a call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
}
_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"


@contextmanager
def mlflow_client(
    settings: TrackingSettings, failure: str, *, create: bool = True
) -> Iterator[Any]:
    """A client whose store has answered. Any error in the block is reported as `failure`."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow  # Reads the environment on import.
    import mlflow.store.db.utils

    try:
        # It would try a database that is down for two minutes, and has no setting for that.
        mlflow.store.db.utils.MAX_RETRY_COUNT = 2
        address = store_address(settings)
        if not create and (file := local.database(address)) and not file.is_file():
            raise RelookError(
                f"{file} does not exist. Go to a workspace that has run, or set "
                "MLFLOW_TRACKING_URI."
            )
        # Not set_tracking_uri, which would redirect the calling program's own use of MLflow.
        client = mlflow.MlflowClient(address)
        with _impatient():
            client.search_experiments(max_results=1)
        local.follow_workspace(address)
        yield client
    except RelookError as error:
        raise RelookError(f"{failure}: {error}") from error
    except Exception as error:  # Each kind of store raises its own.
        cause = without_secrets(str(error)).partition("\n")[0][:300]
        raise RelookError(f"{failure} ({cause}). Check tracking.uri, and try again.") from error


def store_address(settings: TrackingSettings) -> str:
    return local.absolute(settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or LOCAL_STORE)


def without_secrets(text: str) -> str:
    return re.sub(r"(?<=//)\S*@|(?<=password=)[^&\s]*", "", text)


@contextmanager
def _impatient() -> Iterator[None]:
    """Only for the first call: a model's upload may well take longer."""
    chosen = _TIMEOUT in os.environ
    os.environ.setdefault(_TIMEOUT, "5")
    try:
        yield
    finally:
        if not chosen:
            del os.environ[_TIMEOUT]
