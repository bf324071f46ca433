"""Run one GPU stage in a worker's clone."""

from prefect import flow

from relook.pipeline.prefect.claim import in_workspace
from relook.pipeline.prefect.job import Job, do_job


@flow(name="relook-stage")
def stage(job: Job) -> None:
    with in_workspace():
        do_job(job)
