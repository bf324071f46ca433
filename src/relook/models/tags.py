"""BIOES tags, and the spans of units that they spell."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

OUTSIDE = 0
BEGIN, INSIDE, END, SINGLE = range(4)


class Span(NamedTuple):
    """An entity in units, end exclusive."""

    start: int
    end: int
    label: str


class TagSet:
    """Tag 0 is O. Each label then has its B, I, E and S."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self._first_tag = {label: 1 + 4 * number for number, label in enumerate(labels)}
        tags = np.arange(len(self))
        owner, part = np.divmod(tags - 1, 4)
        self.can_start = (tags == OUTSIDE) | (part == BEGIN) | (part == SINGLE)
        self.can_end = (tags == OUTSIDE) | (part == END) | (part == SINGLE)
        continues = np.outer(~self.can_end, ~self.can_start) & (owner[:, None] == owner)
        self.can_follow = np.outer(self.can_end, self.can_start) | continues  # [from, to]

    def __len__(self) -> int:
        return 1 + 4 * len(self.labels)

    def tag(self, label: str, part: int) -> int:
        return self._first_tag[label] + part

    def begin_and_inside(self) -> tuple[np.ndarray, np.ndarray]:
        """For each tag, its label's B and its label's I. For O, both are O."""
        begin, inside = (
            np.repeat([OUTSIDE, *(self.tag(label, part) for label in self.labels)], 4)[3:]
            for part in (BEGIN, INSIDE)
        )
        return begin, inside

    def spell(self, span: Span) -> list[int]:
        length = span.end - span.start
        parts = [SINGLE] if length == 1 else [BEGIN, *[INSIDE] * (length - 2), END]
        return [self.tag(span.label, part) for part in parts]

    def encode(self, spans: Iterable[Span], length: int) -> list[int]:
        """The tag path of sorted spans. Where they overlap, the later one is written on top."""
        path = [OUTSIDE] * length
        for span in spans:
            path[span.start : span.end] = self.spell(span)
        return path

    def decode(self, path: Sequence[int]) -> list[Span]:
        """The spans of a legal tag path."""
        spans, start = [], 0
        for position, tag in enumerate(path):
            if tag == OUTSIDE:
                continue
            owner, part = divmod(tag - 1, 4)
            if part in (BEGIN, SINGLE):
                start = position
            if part in (END, SINGLE):
                spans.append(Span(start, position + 1, self.labels[owner]))
        return spans
