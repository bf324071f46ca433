"""Entering a workspace, which two flows, or two workers, must never share."""

import fcntl
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from relook.errors import RelookError
from relook.pipeline import layout

# Prefect loads a flow from Relook's own folder, so a worker says where its workspace is.
WORKSPACE = "RELOOK_WORKSPACE"
# Set when the flow is told to stop. Only its main thread gets the signal; others look here.
stopping = threading.Event()


@contextmanager
def claimed(name: str, rival: str) -> Iterator[None]:
    """The system frees the lock when its process dies."""
    layout.FLOW_STATE.mkdir(parents=True, exist_ok=True)
    with (layout.FLOW_STATE / f"{name}.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RelookError(f"{Path.cwd()} is in use by {rival}") from None
        yield


@contextmanager
def in_workspace() -> Iterator[None]:
    for name in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_without_our_tracebacks)
    with chdir(os.environ.get(WORKSPACE, ".")), claimed("flow", "another flow. Wait for its end."):
        stopping.clear()
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):  # SIGTERM or Ctrl-C.
                stopping.set()
            raise


def _without_our_tracebacks(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], RelookError):
        record.exc_info = None
    return True
