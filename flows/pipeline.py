"""Run whatever is stale in the workspace."""

from prefect import flow

from relook.pipeline.prefect.claim import in_workspace
from relook.pipeline.prefect.coordinator import run_stages


@flow(name="relook-pipeline")
def pipeline(workers: bool = True) -> None:
    with in_workspace():
        run_stages(workers=workers)
