"""Ranges and rows of uneven length, many at a time. A range's end is exclusive."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]


def offsets_of(sizes: Sequence[int] | Ints) -> Ints:
    """Where each part starts when they are laid end to end, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:], dtype=np.int64)
    return offsets


def ranges(start: Ints, end: Ints) -> Ints:
    """The members of every range, one range after another."""
    offsets = offsets_of(end - start)
    return np.arange(offsets[-1]) + np.repeat(start - offsets[:-1], end - start)


def overlapping(start: Ints, end: Ints, other_start: Ints, other_end: Ints) -> tuple[Ints, Ints]:
    """Each pair of a range and another that overlap, by number. The others are sorted by start."""
    first = np.searchsorted(np.maximum.accumulate(other_end), start, "right")
    last = np.maximum(np.searchsorted(other_start, end, "left"), first)
    ours, theirs = np.repeat(np.arange(len(start)), last - first), ranges(first, last)
    meet = other_end[theirs] > start[ours]
    return ours[meet], theirs[meet]


def covered(start: Ints, end: Ints, size: int) -> Flags:
    """Which of the numbers up to `size` lie in some range."""
    opened, closed = (np.bincount(edge, minlength=size + 1) for edge in (start, end))
    return (opened - closed).cumsum()[:size] > 0


def merged(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """The ranges in order, with those that overlap or touch made one."""
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    opens = np.ones(len(start), bool)
    opens[1:] = start[1:] > reach[:-1]
    return start[opens], reach[np.roll(opens, -1)]


def stacked(rows: Sequence[NDArray[Any]], count: int = 0, length: int = 0) -> NDArray[Any]:
    """Rows of [length, ...] as one array, filled with zeros to at least [count, length, ...]."""
    lengths = np.fromiter(map(len, rows), int, len(rows))
    length = max(length, lengths.max())
    whole = np.zeros((max(count, len(rows)), length, *rows[0].shape[1:]), rows[0].dtype)
    whole[: len(rows)][np.arange(length) < lengths[:, None]] = np.concatenate(rows)
    return whole


def lengthened(array: NDArray[Any], length: int) -> NDArray[Any]:
    """Filled with zeros to at least [length, ...]."""
    return array if len(array) >= length else stacked([array], length=length)[0]
