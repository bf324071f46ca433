"""Run whatever is stale in the workspace."""

from prefect import flow

from relook.orchestration.borrowing import recover_from_a_killed_sweep
from relook.orchestration.claim import in_workspace
from relook.orchestration.coordinator import run_stages


@flow(name="relook-pipeline")
def pipeline(workers: bool = True) -> None:
    with in_workspace():
        recover_from_a_killed_sweep()
        run_stages(workers=workers)
