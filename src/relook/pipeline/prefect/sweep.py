"""A grid of settings, run one point after another and kept as DVC experiments."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from prefect import get_run_logger

from relook.analysis.headline import headline
from relook.errors import RelookError
from relook.io import read_json
from relook.pipeline import layout
from relook.pipeline.experiment import EXPERIMENT
from relook.pipeline.git import checked_git, git
from relook.pipeline.mlflow.store import LOCAL_STORE
from relook.pipeline.params import changed_params, check_settings
from relook.pipeline.plan import workspace_settings
from relook.pipeline.prefect.commands import dvc
from relook.pipeline.prefect.coordinator import run_stages
from relook.pipeline.prefect.scratch import in_scratch_clone

MAX_POINTS = 1000
_SQLITE = "sqlite:///"

Grid = Mapping[str, Sequence[Any]]


def run_sweep(grid: Grid, *, workers: bool) -> list[dict[str, Any]]:
    """Each point's settings, with its dev F1 or its error. A failure stops no other point."""
    points = grid_points(grid)
    require_history()
    variants = [changed_params(layout.PARAMS, point) for point in points]
    workspace, author = Path.cwd(), _author()
    prefix, results = time.strftime("sweep-%Y%m%d-%H%M%S"), []
    store = os.environ.get("MLFLOW_TRACKING_URI") or LOCAL_STORE
    with in_scratch_clone(_paths([workspace_settings().model_dump(), points, store])):
        for number, (point, params) in enumerate(zip(points, variants, strict=True), 1):
            layout.PARAMS.write_text(params, encoding="utf-8")
            name = f"{prefix}-{number}"
            get_run_logger().info("%s of %d: %s", name, len(points), point)
            outcome = _try_point(name, workspace, author, workers)
            results.append({"experiment": name, "settings": point, **outcome})
    return results


def require_history() -> None:
    """What DVC's experiments need of git."""
    if git("check-ignore", str(layout.LOCK)):
        raise RelookError(
            f"a sweep keeps each run's {layout.LOCK}, which git ignores here, as it does in a "
            "clone of Relook. Make a workspace with `relook init DIR`, and sweep there."
        )
    if git("rev-parse", "--verify", "HEAD") is None:
        raise RelookError(
            "DVC experiments start from a commit, and this workspace has none. "
            "Run `git add . && git commit`."
        )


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


def _try_point(name: str, workspace: Path, author: dict[str, str], workers: bool) -> dict[str, Any]:
    # Checkpoints outlive the clone, so that a killed sweep's training resumes.
    checkpoints = os.environ.get("RELOOK_CHECKPOINTS") or layout.CHECKPOINTS
    environment = {EXPERIMENT: name, "RELOOK_CHECKPOINTS": str(workspace / checkpoints)}
    try:
        run_stages(workers=workers, **environment)
        dvc("exp", "save", "--name", name, quiet=True, **author)
        ref = checked_git("for-each-ref", "--format=%(refname)", f"refs/exps/*/*/{name}")
        source = checked_git("rev-parse", "--absolute-git-dir")
        checked_git("-C", str(workspace), "fetch", "--no-tags", source, f"{ref}:{ref}")
    except RelookError as error:
        return {"error": str(error)}
    figures = headline(read_json(layout.METRICS))
    return {f"dev_{look}_f1": figures.get(f"dev.{look}.f1") for look in ("base", "final")}


def _author() -> dict[str, str]:
    """An experiment is a commit, and a service's account may have no name for git."""
    return {
        f"GIT_{role}_{key}": git("config", f"user.{key}") or fallback
        for role in ("AUTHOR", "COMMITTER")
        for key, fallback in (("NAME", "Relook"), ("EMAIL", "relook@localhost"))
    }


def _paths(value: Any) -> Iterator[str]:
    """The files that settings name. A SQLite store counts even before it exists."""
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths(each)
    elif isinstance(value, str) and value.startswith(_SQLITE):
        yield value.removeprefix(_SQLITE).partition("?")[0]
    elif isinstance(value, str) and os.path.exists(value):  # noqa: PTH110 (Path's can raise.)
        yield value
