"""A Prefect task for each stage of dvc.yaml."""

import shutil
import threading
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect import get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.futures import wait
from prefect.states import Cancelling, State

from relook.errors import RelookError
from relook.pipeline.plan import workspace_settings
from relook.pipeline.prefect.claim import stopping
from relook.pipeline.prefect.commands import dvc, require_going, stop_commands
from relook.pipeline.prefect.graph import Stage, inputs_first, read_stages, require_remote
from relook.pipeline.prefect.job import describe_job

GPU_DEPLOYMENT = "relook-stage/gpu"
_RETRIES = {
    "retries": 2,
    "retry_delay_seconds": [5, 60],
    "retry_condition_fn": lambda *_, **__: not stopping.is_set(),
}
_one_dvc_at_a_time = threading.Lock()


def run_stages(*, workers: bool, **environment: str) -> None:
    """With `workers`, GPU stages go to their pool side by side. Otherwise all run here, in turn."""
    workspace_settings()  # DVC's own messages about params.yaml are less exact.
    stages = read_stages()
    if not workers:
        for stage in stages:
            _run_here.with_options(name=stage.name)(stage, environment)
        return
    require_remote()
    _check_the_pool()
    futures: dict[str, Any] = {}
    try:
        for stage in inputs_first(stages):
            step: Any = _run_on_a_worker if stage.on_gpu else _run_here
            futures[stage.name] = step.with_options(name=stage.name, **_RETRIES).submit(
                stage, environment, wait_for=[futures[name] for name in stage.upstream]
            )
        wait(list(futures.values()))
    except BaseException:  # SIGTERM or Ctrl-C. Prefect would wait for the tasks to finish.
        stop_commands()
        raise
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
        require_going()
        job = describe_job(stage)
        if job.upstream:
            dvc("push", "--no-run-cache", *job.upstream)
    run: Any = run_deployment(
        GPU_DEPLOYMENT,
        parameters={"job": job.model_dump()},
        flow_run_name=stage.name,
        timeout=0,
    )
    state = _final_state(run.id)
    if not state.is_completed():
        raise RelookError(f"{stage.name} {str(state.name).lower()} on its worker: {state.message}")
    with _one_dvc_at_a_time:
        try:
            return _restore(stage, "--pull")
        except RelookError as error:
            raise RelookError(
                f"a worker finished {stage.name}, but its result is not in the DVC remote. Check "
                "that both use one remote, and that no setting changed during the run."
            ) from error


def _final_state(run: UUID) -> State:
    """Waits for a worker's run, and cancels it if this flow is stopped."""
    with get_client(sync_client=True) as client:
        while not stopping.wait(1):
            state = client.read_flow_run(run).state
            if state and state.is_final():
                return state
        state = Cancelling(message="Its coordinator was stopped.")
        client.set_flow_run_state(run, state)
        return state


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
