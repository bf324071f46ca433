"""A Prefect task for each stage of dvc.yaml."""

import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from prefect import get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.futures import wait

from relook.errors import RelookError
from relook.pipeline.plan import workspace_settings
from relook.pipeline.prefect.commands import dvc
from relook.pipeline.prefect.graph import Stage, read_stages, require_remote
from relook.pipeline.prefect.job import describe_job

GPU_DEPLOYMENT = "relook-stage/gpu"
_RETRY_DELAYS = [5, 60]
_one_dvc_at_a_time = threading.Lock()


def run_stages(*, workers: bool, **environment: str) -> None:
    """With `workers`, GPU stages go to their pool side by side. Otherwise all run here, in turn."""
    settings = workspace_settings()  # DVC's own messages about params.yaml are less exact.
    stages = read_stages()
    if settings.profile != "fast":  # Then `distil` trains nothing, and is not worth a worker.
        stages = [replace(s, on_gpu=False) if s.name == "distil" else s for s in stages]
    if not workers:
        for stage in stages:
            _run_here.with_options(name=stage.name)(stage, environment)
        return
    require_remote()
    _check_the_pool()
    futures: dict[str, Any] = {}
    for stage in stages:
        options = {"retries": len(_RETRY_DELAYS), "retry_delay_seconds": _RETRY_DELAYS}
        step: Any = _run_on_a_worker if stage.on_gpu else _run_here
        # All files are read before any training, so that a bad one costs no GPU time.
        earlier = {*stage.upstream, *(futures.keys() & {"index"} if stage.on_gpu else ())}
        futures[stage.name] = step.with_options(name=stage.name, **options).submit(
            stage, environment, wait_for=[futures[name] for name in earlier]
        )
    wait(list(futures.values()))
    for future in futures.values():
        future.result()


@task(cache_policy=NO_CACHE)
def _run_here(stage: Stage, environment: dict[str, Any]) -> None:
    with _one_dvc_at_a_time:
        dvc("repro", "--single-item", stage.name, **environment)


@task(cache_policy=NO_CACHE)
def _run_on_a_worker(stage: Stage, environment: dict[str, Any]) -> None:
    with _one_dvc_at_a_time:
        with suppress(RelookError):
            return _restore(stage)
        job = describe_job(stage)
        if job.upstream:
            dvc("push", "--no-run-cache", *job.upstream)
    run: Any = run_deployment(
        GPU_DEPLOYMENT,
        parameters={"job": job.model_dump()},
        flow_run_name=stage.name,
        poll_interval=1,
    )
    if not run.state.is_completed():
        raise RelookError(
            f"{stage.name} {run.state.name.lower()} on its worker: {run.state.message}"
        )
    with _one_dvc_at_a_time:
        try:
            return _restore(stage, "--pull")
        except RelookError as error:
            raise RelookError(
                f"a worker finished {stage.name}, but its result is not in the DVC remote. Check "
                "that both use one remote, and that no setting changed during the run."
            ) from error


def _check_the_pool() -> None:
    with get_client(sync_client=True) as client:
        try:
            client.read_deployment_by_name(GPU_DEPLOYMENT)
        except ObjectNotFound:
            raise RelookError(
                "the Prefect server is not set up. Run `relook flow deploy`."
            ) from None
        workers = client.read_workers_for_work_pool("gpu")
    if not any(worker.status == "ONLINE" for worker in workers):
        get_run_logger().warning("No GPU worker is online. GPU stages will wait for one.")


def _restore(stage: Stage, *options: str) -> None:
    """Fails unless the stage is fresh or cached. With `false` as its shell, DVC can run nothing."""
    shell = shutil.which("false") or "/bin/false"
    dvc("repro", "--single-item", *options, stage.name, quiet=True, SHELL=shell)
