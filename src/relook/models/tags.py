"""BIOES tags. Tag 0 is O, and each label then has its B, I, E and S."""

import numpy as np

from relook.arrays import Ints, ranges
from relook.models.spans import SpanTable

OUTSIDE = 0
BEGIN, INSIDE, END, SINGLE = range(4)


def tag_count(labels: int) -> int:
    return 1 + 4 * labels


def tag_path(spans: SpanTable, length: int) -> Ints:
    """The tag of each token. Where spans overlap, the later one is written on top."""
    tokens, sizes = ranges(spans.start, spans.end), spans.end - spans.start
    opens, closes = (tokens == edge.repeat(sizes) for edge in (spans.start, spans.end - 1))
    parts = np.where(opens, np.where(closes, SINGLE, BEGIN), np.where(closes, END, INSIDE))
    path = np.full(length, OUTSIDE)
    path[tokens] = 1 + 4 * spans.label.repeat(sizes) + parts
    return path
