"""Keeps two flows, or two workers, out of one folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from relook.errors import RelookError

# Prefect loads a flow from Relook's own folder, so a worker says where its workspace is.
WORKSPACE = "RELOOK_WORKSPACE"
LOCAL_STATE = Path(".dvc/tmp/relook")


@contextmanager
def claimed(name: str, rival: str) -> Iterator[None]:
    """The system frees the lock when its process dies."""
    LOCAL_STATE.mkdir(parents=True, exist_ok=True)
    with (LOCAL_STATE / f"{name}.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RelookError(f"{Path.cwd()} is in use by {rival}") from None
        yield


@contextmanager
def in_workspace() -> Iterator[None]:
    with chdir(os.environ.get(WORKSPACE, ".")), claimed("flow", "another flow. Wait for its end."):
        yield
