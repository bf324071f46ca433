"""One MLflow run for each pipeline run, with a run for each stage beneath it."""

import re
import time
from collections.abc import Iterator
from typing import Any

from relook.errors import RelookError, warn
from relook.pipeline import layout
from relook.pipeline.experiment import sweep_point
from relook.pipeline.mlflow.champion import challenge
from relook.pipeline.mlflow.registry import register
from relook.pipeline.mlflow.store import mlflow_client
from relook.progress import say
from relook.settings import TrackingSettings


def track(run: dict[str, Any], settings: TrackingSettings) -> None:
    """A store that fails costs a warning. The results are on disk either way."""
    try:
        with mlflow_client(settings, "MLflow did not record this run") as client:
            run_id = _log_run(client, run, settings.experiment)
        if settings.model and not sweep_point():
            with mlflow_client(settings, "MLflow's champion is unchanged") as client:
                version = register(client, settings.model, layout.MODEL, layout.TRAIN, run_id)
                f1 = run["metrics"]["dev"]["overall_f1"]
                say(challenge(client, version, layout.MODEL, layout.DEV, f1))
    except RelookError as error:
        warn(str(error))


def _log_run(client: Any, run: dict[str, Any], experiment_name: str) -> str:
    from mlflow.entities import Metric, Param

    experiment = client.get_experiment_by_name(experiment_name)
    experiment_id = (
        experiment.experiment_id if experiment else client.create_experiment(experiment_name)
    )
    now = int(time.time() * 1000)

    tags = {
        "relook.kind": "pipeline",
        "relook.commit": run["commit"] or "",
        "mlflow.source.git.commit": run["workspace_commit"] or "",
    }
    tags |= {f"sha256.{key}": digest for key, digest in run["data_sha256"].items()}
    parent = client.create_run(experiment_id, tags=tags, run_name=sweep_point()).info.run_id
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
    for file in (layout.METRICS, layout.REPORT, layout.RUN):
        client.log_artifact(parent, str(file))
    client.set_terminated(parent)
    return parent


def _flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        name = prefix + re.sub(r"[^\w.-]", "_", key)[:100]  # Labels are users' text.
        if isinstance(value, dict):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value
