"""What a second look needs of a knowledge source."""

import random
from collections.abc import Iterable, Sequence
from typing import Protocol

from relook.document import Hit
from relook.errors import RelookError


class SourceError(RelookError):
    """The source refuses, and will until someone mends its address, its index or a password."""


class OutageError(SourceError):
    """The source cannot answer now, and may at the next try."""


class KnowledgeSource(Protocol):
    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        """For each query, which is literal text, at most `limit` hits, best first.

        With `by_name`, only subjects whose title or alias it is.
        """

    def sample(self, count: int, seed: int) -> list[Hit]:
        """At most `count` subjects, drawn at random."""


def look_up(source: KnowledgeSource, queries: Iterable[str], limit: int) -> dict[str, list[Hit]]:
    """Each distinct query with its hits."""
    distinct = list(dict.fromkeys(queries))
    return dict(zip(distinct, source.search(distinct, limit), strict=True))


def drawn_numbers(total: int, count: int, seed: int) -> list[int]:
    """Which subjects a sample holds. In order, since neighbours are stored together."""
    return sorted(random.Random(seed).sample(range(total), min(count, total)))
