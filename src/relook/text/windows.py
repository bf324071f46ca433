"""Overlapping windows over a text that is too long for the encoder."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise
from typing import NamedTuple

from relook.text.units import Units


class Window(NamedTuple):
    """Units `start:end` are read together. The answers count for `core_start:core_end`.

    The cores of a text's windows tile it, and stay away from window edges, where context is short.
    """

    start: int
    end: int
    core_start: int
    core_end: int

    @property
    def core(self) -> slice:
        return slice(self.core_start, self.core_end)

    @property
    def core_within(self) -> slice:
        """The core, counted from the window's own start."""
        return slice(self.core_start - self.start, self.core_end - self.start)


def cut_windows(units: Units, size: int) -> list[Window]:
    """Windows of at most `size` pieces that overlap by about a quarter."""
    before = [0, *accumulate(map(len, units.pieces))]
    ranges = []
    start = end = 0
    while end < len(units):
        end = max(bisect_right(before, before[start] + size) - 1, start + 1)
        ranges.append((start, end))
        start = max(bisect_left(before, before[end] - size // 4), start + 1)
    seams = [0, *((left[1] + right[0]) // 2 for left, right in pairwise(ranges)), len(units)]
    return [Window(*edges, seams[n], seams[n + 1]) for n, edges in enumerate(ranges)]


def range_around(units: Units, start: int, end: int, size: int) -> tuple[int, int]:
    """A range of at most `size` pieces that starts with `start:end` and grows evenly from it."""
    left, right = start, start + 1
    size -= len(units.pieces[start])
    while left > 0 or right < len(units):
        rightwards = right < len(units) and (left == 0 or right - end < start - left)
        size -= len(units.pieces[right if rightwards else left - 1])
        if size < 0:
            break
        left, right = (left, right + 1) if rightwards else (left - 1, right)
    return left, right
