"""Where a training stage keeps its state between epochs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvc.repo import Repo

from relook.models.hardware import best_device, training_precision
from relook.pipeline import layout
from relook.pipeline.fingerprints import joint_digest
from relook.pipeline.inputs import current_inputs

_ABANDONED_SECONDS = 7 * 24 * 3600


@contextmanager
def resumable(stage: str) -> Iterator[Path]:
    """A file named for all of the stage's inputs, so that other inputs never find it."""
    folder = Path(os.environ.get("RELOOK_CHECKPOINTS") or layout.CHECKPOINTS)
    for old in folder.glob("*.resume*"):
        with suppress(FileNotFoundError):  # Workers may share the folder.
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
    file = folder / f"{stage}-{_inputs_digest(stage)}.resume"
    inputs = current_inputs.get()
    try:
        yield file
    finally:
        if inputs and inputs.changed_files():  # The state may stem from either version.
            file.unlink(missing_ok=True)
    if inputs:
        inputs.require_unchanged()  # With the settings put back, the stage need not train again.
    file.unlink(missing_ok=True)


def _inputs_digest(stage: str) -> str:
    """The stage's plan, with its code and the settings at its start, is among its dependencies."""
    with Repo() as repo:
        inputs = [dep.get_hash().value for dep in repo.stage.get_target(stage).deps]
    device = best_device()
    return joint_digest(inputs, device.type, str(training_precision(device)))
