"""Run the pipeline for each point of a grid, such as {"seed": [1, 2], "fusion.alpha": [0.1, 1]}."""

from typing import Any

from prefect import flow

from relook.pipeline.prefect.claim import in_workspace
from relook.pipeline.prefect.sweep import run_sweep


@flow(name="relook-sweep")
def sweep(grid: dict[str, list[Any]], workers: bool = True) -> list[dict[str, Any]]:
    with in_workspace():
        return run_sweep(grid, workers=workers)
