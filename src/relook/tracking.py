"""One MLflow run for each pipeline run, with a run for each stage beneath it."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relook.errors import warn
from relook.settings import TrackingSettings

LOCAL_STORE = "sqlite:///mlflow.db"
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default a call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}


def track(run: dict[str, Any], files: list[Path], settings: TrackingSettings) -> None:
    """A store that fails costs a warning. The results are on disk either way."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or LOCAL_STORE
    try:
        _log_run(run, files, uri, settings.experiment)
    except Exception as error:  # Each kind of store raises its own.
        cause = re.sub(r"//[^/\s]*@", "//", str(error).partition("\n")[0])[:300]
        warn(f"MLflow did not record this run ({cause}). Check tracking.uri, and run again.")


def _log_run(run: dict[str, Any], files: list[Path], uri: str, experiment_name: str) -> None:
    from mlflow import MlflowClient  # Reads the environment on import.
    from mlflow.entities import Metric, Param

    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(experiment_name)
    experiment_id = (
        experiment.experiment_id if experiment else client.create_experiment(experiment_name)
    )
    now = int(time.time() * 1000)

    tags = {"relook.kind": "pipeline", "mlflow.source.git.commit": run["commit"] or ""}
    tags |= {f"sha256.{key}": digest for key, digest in run["data_sha256"].items()}
    parent = client.create_run(experiment_id, tags=tags).info.run_id
    figures = {**run["metrics"], "seconds": run["seconds"], "tuned": run["tuning"]}
    client.log_batch(
        parent,
        metrics=[Metric(key, value, now, 0) for key, value in _flatten(figures)],
        params=[Param(key, str(value)) for key, value in _flatten(run["params"])],
    )
    for name, stage in run["stages"].items():
        tags = {"mlflow.parentRunId": parent, "relook.kind": "stage"}
        tags["relook.cached"] = str(stage["cached"]).lower()
        started = int(stage["started"] * 1000)
        child = client.create_run(experiment_id, started, tags, run_name=name).info.run_id
        points = [Metric(key, stage[key], now, 0) for key in ("seconds", "peak_memory_mb")]
        for curve, values in stage["curves"].items():
            points += [Metric(curve, value, now, epoch) for epoch, value in enumerate(values, 1)]
        client.log_batch(child, metrics=points)
        client.set_terminated(child, end_time=started + int(stage["seconds"] * 1000))
    for file in files:
        client.log_artifact(parent, str(file))
    client.set_terminated(parent)


def _flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        name = prefix + re.sub(r"[^\w.-]", "_", key)[:100]  # Labels are users' text.
        if isinstance(value, dict):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value
