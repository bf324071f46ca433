"""Names that the first look is unsure of, and that the knowledge base lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import fold
from relook.models.alignment import scored_entity
from relook.text.overlaps import overlap_search
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import surviving

_QUERIES_AT_ONCE = 20


class UnsureNames:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._guesses = defaultdict[str, Counter[tuple[str, str]]](Counter)

    def add(self, reading: Reading, copies: int) -> list[str]:
        """Count and return the reading's names: the likeliest span of each unsure stretch."""
        disputed = {
            s for c in surviving(reading.candidates, self._threshold) for s in c.added | c.removed
        }
        near = overlap_search(
            [scored_entity(s, reading.units, reading.outcome) for s in sorted(disputed)]
        )
        names = [
            max(near(*reading.units.offsets(*component)), key=lambda one: one.score or 0)
            for component in reading.components(self._threshold)
        ]
        for name in names:
            self._guesses[fold(name.text)][name.text, name.label] += copies
        return [name.text for name in names]

    def missing_from(self, source: KnowledgeSource) -> Iterator[dict[str, Any]]:
        """The most frequent first, each in its usual spelling and with its usual label."""
        ranked = sorted(self._guesses.values(), key=lambda guesses: -guesses.total())
        for first in range(0, len(ranked), _QUERIES_AT_ONCE):
            some = [
                (*g.most_common(1)[0][0], g.total())
                for g in ranked[first : first + _QUERIES_AT_ONCE]
            ]
            found = source.search([name for name, _, _ in some], 1, by_name=True)
            for (name, label, count), hits in zip(some, found, strict=True):
                if not hits:
                    yield {"name": name, "count": count, "label": label}
