"""A sweep borrows the workspace, and gives it back as it was, even after it was killed."""

import shutil
from pathlib import Path

from relook.errors import RelookError, warn
from relook.io import replacing
from relook.pipeline import layout
from relook.pipeline.prefect.commands import dvc

# DVC's cache holds all other outputs.
_KEPT = (layout.PARAMS, layout.LOCK, layout.REPORT, layout.RUN)
_LAST_WRITTEN = layout.BEFORE_SWEEP / "last-written.yaml"
_SPARE_PARAMS = Path("params.before-sweep.yaml")


def borrow_workspace() -> None:
    with replacing(layout.BEFORE_SWEEP) as folder:
        for file in filter(Path.is_file, _KEPT):
            shutil.copyfile(file, folder / file.name)
        shutil.copyfile(layout.PARAMS, folder / _LAST_WRITTEN.name)


def write_params(text: str) -> None:
    if _was_edited():
        raise RelookError(f"{layout.PARAMS} was edited during the sweep, which stops here.")
    for file in (layout.PARAMS, _LAST_WRITTEN):
        file.write_text(text, encoding="utf-8")


def return_workspace() -> None:
    if _was_edited():
        shutil.copyfile(layout.BEFORE_SWEEP / layout.PARAMS.name, _SPARE_PARAMS)
        warn(
            f"{layout.PARAMS} was edited while it held a sweep's values, and is left as it is. "
            f"The settings from before the sweep are in {_SPARE_PARAMS}."
        )
    for file in _KEPT:
        kept = layout.BEFORE_SWEEP / file.name
        if kept.is_file() and not (file == layout.PARAMS and _was_edited()):
            file.parent.mkdir(exist_ok=True)
            shutil.copyfile(kept, file)
    had_outputs = (layout.BEFORE_SWEEP / layout.LOCK.name).is_file()
    shutil.rmtree(layout.BEFORE_SWEEP)
    if had_outputs:
        dvc("checkout", "--force", "--allow-missing", layout.GRAPH.name, quiet=True)


def recover_from_a_killed_sweep() -> None:
    if layout.BEFORE_SWEEP.is_dir():
        warn("a sweep was killed here. Its settings and outputs are being taken back.")
        return_workspace()


def _was_edited() -> bool:
    return layout.PARAMS.read_bytes() != _LAST_WRITTEN.read_bytes()
