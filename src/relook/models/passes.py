"""One pass of an encoder: how much it holds, which bounds memory, and whose turn it is."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from relook.errors import GPU_TOO_SMALL, RelookError, warn
from relook.progress import between_passes

Result = TypeVar("Result")

# On a CPU, larger passes only add padding. The int8 encoder computes none, and splits a pass.
PIECES_A_PASS = {"cpu": 1024, "int8": 8192, "cuda": 32768}
_FEWEST_PIECES = 256

_turn = threading.RLock()
_threads_started_in: int | None = None


class PassSize:
    def __init__(self) -> None:
        self._halvings = 0

    def fitting(self, runtime: str, work: Callable[[int], Result]) -> Result:
        """Does the work, from its start, with fewer pieces a pass each time memory runs out."""
        while True:
            pieces = PIECES_A_PASS[runtime] >> self._halvings
            try:
                return work(pieces)
            except RuntimeError as error:
                if type(error).__name__ != "OutOfMemoryError":  # torch's; int8 runs without torch.
                    raise
                if pieces <= _FEWEST_PIECES:
                    raise RelookError(GPU_TOO_SMALL) from None
            self._halvings += 1
            warn(f"the GPU's memory ran out. Going on with {pieces // 2:,} pieces a pass.")


def by_length(lengths: Sequence[int], max_pieces: int) -> Iterator[list[int]]:
    """Groups of indices, shortest rows first, that hold at most `max_pieces` once padded."""
    group: list[int] = []
    for index in np.argsort(lengths, kind="stable").tolist():
        if group and (len(group) + 1) * lengths[index] > max_pieces:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


@contextmanager
def one_pass() -> Iterator[None]:
    """A pass has all the cores, so threads take turns. A fork waits for its turn too."""
    global _threads_started_in
    between_passes.get()()
    with _turn:
        _threads_started_in = _threads_started_in or os.getpid()
        outer = between_passes.set(lambda: None)  # A pass within this one is part of it.
        try:
            yield
        finally:
            between_passes.reset(outer)


def thread_count() -> int:
    """As torch has or would have, within a container's quota of CPU time."""
    import joblib
    import psutil

    if _threads_started_in not in (None, os.getpid()):
        return 1  # A fork has none of its parent's worker threads, and would wait for them.
    if "torch" in sys.modules:
        wanted = sys.modules["torch"].get_num_threads()
    else:
        named = os.environ.get("OMP_NUM_THREADS", "")
        wanted = int(named) if named.isdecimal() else psutil.cpu_count(logical=False)
    return max(min(wanted or 1, joblib.cpu_count()), 1)


def _after_a_fork() -> None:
    global _turn
    _turn = threading.RLock()
    if _threads_started_in and "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)


os.register_at_fork(
    before=lambda: _turn.acquire(),
    after_in_parent=lambda: _turn.release(),
    after_in_child=_after_a_fork,
)
