"""Uncertain components: the stretches of a text on which candidates disagree."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from relook.uncertainty.samplers import Candidate


class Component(NamedTuple):
    """A range of units, end exclusive."""

    start: int
    end: int


def find_components(candidates: Iterable[Candidate]) -> list[Component]:
    """Every disputed span, merged with those that it overlaps or touches."""
    return merged((span.start, span.end) for c in candidates for span in c.removed | c.added)


def merged(ranges: Iterable[tuple[int, int]]) -> list[Component]:
    joined: list[Component] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1].end:
            joined[-1] = Component(joined[-1].start, max(joined[-1].end, end))
        else:
            joined.append(Component(start, end))
    return joined


def units_in(components: Iterable[Component]) -> set[int]:
    return {unit for component in components for unit in range(*component)}


def novel_components(
    found: Iterable[Component], earlier: Sequence[Component], overlap: float
) -> list[Component]:
    """Drop each component whose intersection over union with an earlier one reaches `overlap`."""
    covering: dict[int, list[Component]] = {}
    for old in earlier:
        for unit in range(*old):
            covering.setdefault(unit, []).append(old)
    return [
        new
        for new in found
        if all(_iou(new, old) < overlap for unit in range(*new) for old in covering.get(unit, ()))
    ]


def _iou(one: Component, other: Component) -> float:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared / (max(one.end, other.end) - min(one.start, other.start))
