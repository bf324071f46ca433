"""Finding entities by the characters that they touch."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from relook.document import Entity


def overlap_search(entities: Sequence[Entity]) -> Callable[[int, int], list[Entity]]:
    """The entities are sorted, and may nest."""
    starts = [entity.start for entity in entities]
    furthest = list(accumulate((entity.end for entity in entities), max))

    def find(start: int, end: int) -> list[Entity]:
        near = entities[bisect_right(furthest, start) : bisect_left(starts, end)]
        return [entity for entity in near if entity.end > start]

    return find
