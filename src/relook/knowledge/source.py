"""What a second look needs of a knowledge source."""

import random
from collections.abc import Iterable, Sequence
from typing import Protocol

from relook.document import Hit
from relook.errors import RelookError

# A second look reads 12 characters for each of `fusion.knowledge_pieces`, and seldom needs half.
MAX_HIT_CHARACTERS = 2000


class SourceError(RelookError):
    """The source refuses, and will until someone mends its address, its index or a password."""


class OutageError(SourceError):
    """The source cannot answer now, and may at the next try."""


class KnowledgeSource(Protocol):
    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        """For each query, which is literal text, at most `limit` hits, best first.

        With `by_name`, only entries whose title or alias it is.
        """

    def sample(self, count: int, seed: int) -> list[Hit]:
        """At most `count` entries, drawn at random."""


def look_up(source: KnowledgeSource, queries: Iterable[str], limit: int) -> dict[str, list[Hit]]:
    """Each distinct query with its hits."""
    distinct = list(dict.fromkeys(queries))
    return dict(zip(distinct, source.search(distinct, limit), strict=True))


def shortened(facts: str) -> str:
    """The start of an entry's facts. Every hit and explanation would otherwise repeat them all."""
    return facts if len(facts) <= MAX_HIT_CHARACTERS else facts[: MAX_HIT_CHARACTERS - 1] + "…"


def drawn_numbers(total: int, count: int, seed: int) -> list[int]:
    """Which entries a sample holds. In order, since neighbours are stored together."""
    return sorted(random.Random(seed).sample(range(total), min(count, total)))
