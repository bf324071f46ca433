"""Making sure that a stage's result is filed under the inputs that made it.

DVC reads a stage's settings and hashes its dependencies after the command has ended, and files
the result under those. So a stage notes its inputs in its plan, which is one of the dependencies,
and fails if they change while it runs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.io import read_json, write_json
from relook.pipeline import layout
from relook.pipeline.params import read_settings
from relook.pipeline.plan import plan_stage, stage_files, stage_settings
from relook.pipeline.stages import own_stages
from relook.settings import Settings


class Inputs:
    """What a stage starts from."""

    def __init__(self, name: str, fold: int | None, settings: Settings) -> None:
        self._name = name
        file = layout.PLAN / f"{name}.json"
        deps = [dep.replace("${item}", str(fold)) for dep in own_stages()[name].get("deps", [])]
        paths = {*map(Path, [*deps, *stage_files(name, settings).values()])} - {file}
        self._stamps = {path: _stamp(path) for path in sorted(paths)}
        self.plan = plan_stage(name, settings)
        # Since `plan` ran, the user may have edited a file. `--single-item` does not run it at all.
        if file.is_file() and (planned := read_json(file)) != planned | self.plan:
            write_json(file, planned | self.plan)

    def changed_files(self) -> list[str]:
        """Even one that has been put back may have been read in between."""
        return [str(path) for path, stamp in self._stamps.items() if _stamp(path) != stamp]

    def require_unchanged(self) -> None:
        if own_stages()[self._name].get("always_changed"):  # Its result is never used again.
            return
        now = read_settings(layout.PARAMS)
        changed = self.changed_files() + changed_settings(self._name, self.plan["settings"], now)
        if changed:
            raise RelookError(
                f"{', '.join(changed)} changed while {self._name} ran, so its result is not kept. "
                "Run the pipeline again."
            )


# Those of the stage that this process runs.
current_inputs: ContextVar[Inputs | None] = ContextVar("current_inputs", default=None)


@contextmanager
def unchanged_inputs(name: str, fold: int | None, settings: Settings) -> Iterator[Inputs]:
    token = current_inputs.set(inputs := Inputs(name, fold, settings))
    try:
        yield inputs
    finally:
        current_inputs.reset(token)
    inputs.require_unchanged()


def changed_settings(name: str, used: dict[str, Any], settings: Settings) -> list[str]:
    now = stage_settings(name, settings)
    return [f"`{key}` in {layout.PARAMS}" for key in now if now[key] != used.get(key)]


def _stamp(path: Path) -> Any:
    """Changes whenever the file, or a visible file under the folder, is written."""
    if path.is_dir():
        return {file.name: _stamp(file) for file in path.glob("[!.]*")}
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)
