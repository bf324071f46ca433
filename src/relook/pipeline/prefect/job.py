"""One stage, handed from the coordinator to a worker."""

import os
from pathlib import Path
from typing import Annotated

from prefect import get_run_logger
from pydantic import BaseModel, Field

from relook.errors import RelookError
from relook.io import read_json, replacing
from relook.pipeline import layout
from relook.pipeline.git import git
from relook.pipeline.plan import plan_stage, workspace_settings
from relook.pipeline.prefect.commands import dvc
from relook.pipeline.prefect.graph import Stage
from relook.pipeline.prefect.worker import require_gpu


class Job(BaseModel):
    """With the coordinator's lock file, a worker fetches exactly its inputs, and no raw data."""

    stage: str
    upstream: list[str]
    commit: Annotated[str, Field(pattern="^[0-9a-f]+$")] | None
    params: str
    graph: str
    lock: str
    plans: dict[str, str]


def describe_job(stage: Stage) -> Job:
    return Job(
        stage=stage.name,
        upstream=stage.cached_upstream,
        commit=git("rev-parse", "--verify", "HEAD"),
        params=_text(layout.PARAMS),
        graph=_text(layout.GRAPH),
        lock=_text(layout.LOCK),
        plans={file.name: _text(file) for file in layout.PLAN.glob("*.json")},
    )


def do_job(job: Job) -> None:
    require_gpu(os.environ)  # A running worker can lose its GPU, as when the driver is upgraded.
    if job.commit and not _check_out(job.commit):
        get_run_logger().warning("This clone cannot fetch %s, and keeps its commit.", job.commit)
    files = {layout.PARAMS: job.params, layout.GRAPH: job.graph, layout.LOCK: job.lock}
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    with replacing(layout.PLAN) as folder:
        for name, text in job.plans.items():
            (folder / Path(name).name).write_text(text, encoding="utf-8")
    _check_plan(job.stage.partition("@")[0])
    # Stages depend on this whole folder, so it must be as the coordinator's is.
    layout.make_samples_folder(folds := workspace_settings().folds)
    layout.remove_unlisted_folds(folds)
    if job.upstream:
        dvc("pull", "--force", "--no-run-cache", *job.upstream)
    dvc("repro", "--single-item", "--pull", job.stage)
    # In one push, DVC would announce the result before it had uploaded it.
    dvc("push", "--no-run-cache", job.stage)
    dvc("push", "--run-cache", job.stage)


def _check_out(commit: str) -> bool:
    if git("cat-file", "-e", commit) is None:
        git("fetch")
    return git("checkout", "--force", "--detach", commit) is not None


def _check_plan(name: str) -> None:
    """A result made by other code would be cached under the coordinator's digests."""
    file = layout.PLAN / f"{name}.json"
    if not file.is_file():  # A user's own stage.
        return
    theirs, ours = read_json(file), plan_stage(name, workspace_settings())
    if ours["code"] != theirs["code"]:
        raise RelookError(
            f"this worker's Relook has other code for {name} than the coordinator's. "
            "Install the same version on both; from a checkout, commit and push."
        )
    if ours["files"] != theirs["files"]:
        raise RelookError(
            "the folder that encoder.name names differs from the coordinator's. Copy it again."
        )


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
