"""Overlapping windows over texts that are too long for the encoder."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relook.arrays import Ints
from relook.tokenization import TokenBatch


class Window(NamedTuple):
    """Tokens `start:end` are read together. The answers count for `core_start:core_end`.

    The cores of a text's windows tile it, and stay away from window edges, where context is short.
    """

    start: int
    end: int
    core_start: int
    core_end: int


def cut_windows(tokens: TokenBatch, size: int) -> Ints:
    """[windows, 4], in order: at most `size` pieces each, overlapping by about a quarter."""
    first, last, before = tokens.text_offset[:-1], tokens.text_offset[1:], tokens.piece_offset
    is_long = before[last] - before[first] > size
    whole = np.stack([first, last, first, last], 1)[~is_long & (first < last)]
    parts = [_cut(before, *text, size) for text in zip(first[is_long], last[is_long], strict=True)]
    windows = np.concatenate([whole, *parts])
    return windows[np.argsort(windows[:, 0])]


def _cut(before: Ints, first: int, last: int, size: int) -> list[Window]:
    edges = []
    start = end = first
    while end < last:
        end = min(max(int(before.searchsorted(before[start] + size, "right")) - 1, start + 1), last)
        edges.append((start, end))
        start = max(int(before.searchsorted(before[end] - size // 4)), start + 1)
    seams = [first, *((left[1] + right[0]) // 2 for left, right in pairwise(edges)), last]
    return [Window(*one, seams[n], seams[n + 1]) for n, one in enumerate(edges)]


def range_around(tokens: TokenBatch, start: int, end: int, size: int) -> tuple[int, int]:
    """A range of at most `size` pieces that starts with `start:end` and grows evenly from it."""
    text, before = tokens.text[start], tokens.piece_offset
    first, last = tokens.text_offset[text : text + 2].tolist()
    if before[last] - before[first] <= size:
        return first, last
    left, right = start, start + 1
    while True:
        rightwards = right < last and (left == first or right - end < start - left)
        wider = (left, right + 1) if rightwards else (left - 1, right)
        if before[wider[1]] - before[wider[0]] > size:
            return left, right
        left, right = wider
