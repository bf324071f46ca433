"""The files of a name table, opened without being loaded."""

import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from relook.errors import RelookError

DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError)


class OpenFile:
    """Read in small parts. Scattered reads of a memory map would soon make all of it resident.

    It stays the file that was opened if the folder is replaced, and suits threads and forks.
    """

    def __init__(self, path: Path, size: int) -> None:
        self.path = path
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise damaged(path, error) from error
        weakref.finalize(self, os.close, self._descriptor)
        if os.fstat(self._descriptor).st_size != size:
            raise damaged(path, f"it should have {size:,} bytes")

    def read(self, at: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, at)


class OpenArray(OpenFile):
    """An .npy file of `length` items."""

    def __init__(self, path: Path, dtype: DTypeLike, length: int) -> None:
        self._dtype = np.dtype(dtype)
        size = mapped(path, dtype).nbytes
        self._start = path.stat().st_size - size
        super().__init__(path, self._start + length * self._dtype.itemsize)

    def part(self, start: int, end: int) -> NDArray[Any]:
        size = self._dtype.itemsize
        return np.frombuffer(
            self.read(self._start + start * size, (end - start) * size), self._dtype
        )


def mapped(file: Path, dtype: DTypeLike) -> NDArray[Any]:
    try:
        array = np.asarray(np.lib.format.open_memmap(file, mode="r"))
    except DAMAGE as error:
        raise damaged(file, error) from error
    if array.dtype != dtype:
        raise damaged(file, "it holds another kind of array")
    return array


def damaged(file: Path, cause: Exception | str) -> RelookError:
    return RelookError(
        f"{file}: the name table is damaged ({getattr(cause, 'strerror', None) or cause}). "
        "Copy it again, or index the knowledge again."
    )
