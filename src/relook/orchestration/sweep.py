"""A grid of settings, run in the workspace one point after another and kept as DVC experiments."""

import math
import time
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from prefect import get_run_logger

from relook.errors import RelookError
from relook.orchestration.claim import LOCAL_STATE
from relook.orchestration.commands import dvc, git
from relook.orchestration.coordinator import run_stages
from relook.params import changed_params, check_settings
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.storage import read_json, replacing_file, write_json
from relook.tracking.runs import EXPERIMENT

MAX_POINTS = 1000
_BEFORE = LOCAL_STATE / "before-sweep.json"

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
    lock = layout.LOCK.read_text(encoding="utf-8") if layout.LOCK.is_file() else None
    before = {"params": layout.PARAMS.read_bytes().decode(), "lock": lock, "variants": variants}
    with replacing_file(_BEFORE) as draft:
        write_json(draft, before)
    prefix, results = time.strftime("sweep-%Y%m%d-%H%M%S"), []
    try:
        for number, (point, params) in enumerate(zip(points, variants, strict=True), 1):
            layout.PARAMS.write_text(params, encoding="utf-8")
            name = f"{prefix}-{number}"
            get_run_logger().info("%s of %d: %s", name, len(points), point)
            results.append({"experiment": name, "settings": point, **_try_point(name, workers)})
    finally:
        undo_sweep()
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


def undo_sweep() -> None:
    """Put the settings and outputs back, also after a sweep that was killed."""
    if not _BEFORE.is_file():
        return
    before = read_json(_BEFORE)
    if layout.PARAMS.read_text(encoding="utf-8") in before["variants"]:  # Not edited since.
        layout.PARAMS.write_bytes(before["params"].encode())
    _BEFORE.unlink()
    if before["lock"] is not None:
        layout.LOCK.write_text(before["lock"], encoding="utf-8")
        dvc("checkout", "--force", "--allow-missing", layout.GRAPH.name, quiet=True)


def _try_point(name: str, workers: bool) -> dict[str, Any]:
    try:
        run_stages(workers=workers, **{EXPERIMENT: name})
        dvc("exp", "save", "--name", name, quiet=True)
    except RelookError as error:
        return {"error": str(error)}
    dev = read_json(layout.METRICS)["dev"]
    return {"dev_base_f1": dev["base"]["f1"], "dev_final_f1": dev["final"]["f1"]}
