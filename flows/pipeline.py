"""Run whatever is stale in the workspace."""

from prefect import flow

from relook.orchestration.claim import in_workspace
from relook.orchestration.coordinator import run_stages
from relook.orchestration.sweep import undo_sweep


@flow(name="relook-pipeline")
def pipeline(workers: bool = True) -> None:
    with in_workspace():
        undo_sweep()
        run_stages(workers=workers)
