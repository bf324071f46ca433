"""One named MLflow run for each pipeline run, with the figures that matter. The rest is beneath."""

import json
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from relook.analysis.headline import headline
from relook.errors import RelookError, warn
from relook.pipeline import layout
from relook.pipeline.experiment import sweep_point
from relook.pipeline.mlflow.champion import challenge
from relook.pipeline.mlflow.local import artifact_location
from relook.pipeline.mlflow.registry import register
from relook.pipeline.mlflow.store import mlflow_client
from relook.progress import say
from relook.settings import TrackingSettings

_PIPELINE_RUNS = "tags.relook.kind = 'pipeline'"
_VIEW = "mlflow.sharedViewState.relook"
_CHANGES_IN_A_NAME = 3


def track(run: dict[str, Any], settings: TrackingSettings) -> None:
    """A store that fails costs a warning. The results are on disk either way."""
    try:
        with mlflow_client(settings, "MLflow did not record this run") as client:
            run_id = _log_run(client, run, settings)
        if settings.model and not sweep_point():
            with mlflow_client(settings, "MLflow's champion is unchanged") as client:
                version = register(client, settings.model, layout.MODEL, layout.TRAIN, run_id)
                f1 = run["metrics"].get("dev", {}).get("overall_f1")
                say(challenge(client, version, layout.DEV, f1))
    except RelookError as error:
        warn(str(error))


def _log_run(client: Any, run: dict[str, Any], settings: TrackingSettings) -> str:
    from mlflow.entities import Param

    figures = {**headline(run["metrics"]), "seconds": run["seconds"]}
    experiment = _experiment(client, settings.experiment, figures)
    params = {key: str(value) for key, value in _flatten(run["params"])}
    tags = {
        "relook.kind": "pipeline",
        "relook.model": settings.model or "",
        "relook.experiment": sweep_point() or os.environ.get("DVC_EXP_NAME", ""),
        "relook.commit": run["commit"] or "",
        "mlflow.source.git.commit": run["workspace_commit"] or "",
    }
    tags |= {f"sha256.{key}": digest for key, digest in run["data_sha256"].items()}
    name = tags["relook.experiment"] or _what_changed(client, experiment, params, tags)
    parent = client.create_run(experiment, tags=tags, run_name=name).info.run_id
    client.log_batch(parent, _points(figures), [Param(*pair) for pair in params.items()])
    _log_details(client, experiment, parent, run)
    for file in (layout.METRICS, layout.REPORT, layout.RUN):
        client.log_artifact(parent, str(file))
    client.set_terminated(parent)
    return parent


def _log_details(client: Any, experiment: str, parent: str, run: dict[str, Any]) -> None:
    tags = {"mlflow.parentRunId": parent, "relook.kind": "details"}
    child = client.create_run(experiment, tags=tags, run_name="details").info.run_id
    points = _points({**run["metrics"], "tuned": run["tuning"]})
    for name, stage in run["stages"].items():
        costs = {key: stage[key] for key in ("seconds", "peak_memory_mb", "cached")}
        # MLflow gives the charts of each prefix a section.
        points += _points(costs | stage["curves"], prefix=f"{name.replace('@', '-')}/")
    client.log_batch(child, points)
    client.set_terminated(child)


def _experiment(client: Any, name: str, figures: dict[str, Any]) -> str:
    """MLflow's table shows no metric until it is told which, and a saved view tells it."""
    found = client.get_experiment_by_name(name)
    location = artifact_location(client.tracking_uri)
    number = found.experiment_id if found else client.create_experiment(name, location)
    columns = [f"metrics.`{key}`" for key in figures]
    state = json.dumps({"searchFilter": _PIPELINE_RUNS, "selectedColumns": columns})
    view = {"name": "Relook", "createdAt": int(time.time() * 1000), "state": state}
    client.set_experiment_tag(number, _VIEW, json.dumps(view))
    return number


def _what_changed(
    client: Any, experiment: str, params: dict[str, str], tags: dict[str, str]
) -> str:
    """Since the last run for this model. The points of a sweep are passed over."""
    model = tags["relook.model"]
    for run in client.search_runs([experiment], _PIPELINE_RUNS, max_results=200):
        last = run.data
        if last.tags.get("relook.model", model) == model and not last.tags.get("relook.experiment"):
            break
    else:
        return "first run"
    changes = {
        key: f"{key}={value if len(value) < 30 else '…' + value[-28:]}"
        for key, value in params.items()
        if last.params.get(key, value) != value
    }
    for tag, digest in tags.items():
        if tag.startswith("sha256.") and digest not in last.tags.values():
            key = tag.removeprefix("sha256.").rstrip(".0123456789")  # The setting, not its file.
            changes.setdefault(key, f"new {key}")
    if last.tags.get("relook.commit") != tags["relook.commit"]:
        changes["code"] = "new Relook"
    more = len(changes) - _CHANGES_IN_A_NAME
    name = ", ".join(list(changes.values())[:_CHANGES_IN_A_NAME]) or "no change"
    return f"{name} and {more} more" if more > 0 else name


def _points(figures: dict[str, Any], prefix: str = "") -> list[Any]:
    """A list is a curve, with a point for each epoch."""
    from mlflow.entities import Metric

    now, points = int(time.time() * 1000), []
    for key, figure in _flatten(figures, prefix):
        steps = enumerate(figure, 1) if isinstance(figure, list) else [(0, figure)]
        points += [Metric(key, float(v), now, n) for n, v in steps if isinstance(v, int | float)]
    return points


def _flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        name = prefix + re.sub(r"[^\w.-]", "_", key)[:100]  # Labels are users' text.
        if isinstance(value, dict):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value
