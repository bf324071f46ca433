"""A grid of settings, run in the workspace one point after another and kept as DVC experiments."""

import math
import time
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from prefect import get_run_logger

from relook.errors import RelookError
from relook.io import read_json
from relook.pipeline import layout
from relook.pipeline.experiment import EXPERIMENT
from relook.pipeline.params import changed_params, check_settings
from relook.pipeline.plan import workspace_settings
from relook.pipeline.prefect.borrowing import borrow_workspace, return_workspace, write_params
from relook.pipeline.prefect.commands import dvc, git
from relook.pipeline.prefect.coordinator import run_stages

MAX_POINTS = 1000
# An experiment is a commit, and a service's account may have no name for git.
_ANY_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Relook"), ("EMAIL", "relook@localhost"))
}

Grid = Mapping[str, Sequence[Any]]


def run_sweep(grid: Grid, *, workers: bool) -> list[dict[str, Any]]:
    """Each point's settings, with its dev F1 or its error. A failure stops no other point."""
    points = grid_points(grid)
    if git("rev-parse", "--verify", "HEAD") is None:
        raise RelookError(
            "DVC experiments start from a commit, and this workspace has none. "
            "Run `git add . && git commit`."
        )
    variants = [changed_params(layout.PARAMS, point) for point in points]
    borrow_workspace()
    prefix, results = time.strftime("sweep-%Y%m%d-%H%M%S"), []
    try:
        for number, (point, params) in enumerate(zip(points, variants, strict=True), 1):
            write_params(params)
            name = f"{prefix}-{number}"
            get_run_logger().info("%s of %d: %s", name, len(points), point)
            results.append({"experiment": name, "settings": point, **_try_point(name, workers)})
    finally:
        return_workspace()
    return results


def grid_points(grid: Grid) -> list[dict[str, Any]]:
    """Every combination, checked before anything runs."""
    workspace_settings()
    size = math.prod(map(len, grid.values()))
    if not grid or not 0 < size <= MAX_POINTS:
        raise RelookError(
            f"the grid has {size if grid else 0:,} points. Give each setting values, "
            f"for 1 to {MAX_POINTS:,} points in all."
        )
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    for point in points:
        check_settings(changed_params(layout.PARAMS, point), "the grid")
    return points


def _try_point(name: str, workers: bool) -> dict[str, Any]:
    try:
        run_stages(workers=workers, **{EXPERIMENT: name})
        named = git("config", "user.name") and git("config", "user.email")
        dvc("exp", "save", "--name", name, quiet=True, **({} if named else _ANY_AUTHOR))
    except RelookError as error:
        return {"error": str(error)}
    dev = read_json(layout.METRICS)["dev"]
    return {"dev_base_f1": dev["base"]["f1"], "dev_final_f1": dev["final"]["f1"]}
