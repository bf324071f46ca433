"""Run whatever is stale in the workspace."""

from prefect import flow

from relook.pipeline.prefect.borrowing import recover_from_a_killed_sweep
from relook.pipeline.prefect.claim import in_workspace
from relook.pipeline.prefect.coordinator import run_stages


@flow(name="relook-pipeline")
def pipeline(workers: bool = True) -> None:
    with in_workspace():
        recover_from_a_killed_sweep()
        run_stages(workers=workers)
