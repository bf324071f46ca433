"""What a corpus holds, and so what a model is asked and may answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from relook.arrays import Flags, Ints, overlapping
from relook.document import Document
from relook.models.spans import SpanTable

Overlap = tuple[str, str, str]


class _Stretch(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def label(self) -> str: ...


@dataclass(frozen=True)
class Schema:
    """`links` holds each (head label, relation, tail label), the most frequent first.

    `overlaps` holds each that occurs, as `overlap` names it.
    With `parallel`, one head and tail may have several relations.
    """

    labels: list[str]
    links: Sequence[Sequence[str]] = ()
    overlaps: Sequence[Sequence[str]] = ()
    parallel: bool = False

    @cached_property
    def relations(self) -> list[str]:
        return sorted({relation for _, relation, _ in self.links})

    @cached_property
    def tails(self) -> dict[str, dict[str, list[str]]]:
        """For each head label, its relations, and for each of those the labels of its tails."""
        tails: dict[str, dict[str, list[str]]] = {label: {} for label in self.labels}
        for head, relation, tail in self.links:
            tails[head].setdefault(relation, []).append(tail)
        return tails

    def clash(self, one: _Stretch, other: _Stretch) -> bool:
        """Whether two spans overlap in a way that no training entities do."""
        kind = overlap(one, other)
        return kind is not None and kind not in self._overlaps

    def clashes(self, spans: SpanTable, others: SpanTable) -> tuple[Ints, Ints]:
        """Each pair of a span and another that clash, by their rows."""
        ours, theirs = overlapping(spans.start, spans.end, others.start, others.end)
        if not self.overlaps:
            return ours, theirs
        pairs = (spans[ours].rows(self.labels), others[theirs].rows(self.labels))
        clashing = np.fromiter(map(self.clash, *pairs), bool, len(ours))
        return ours[clashing], theirs[clashing]

    def without_clashes(self, spans: SpanTable, order: Ints) -> Flags:
        """Which spans stay, if each in turn is kept unless it clashes with one that was."""
        turn, kept = np.argsort(order), np.ones(len(spans), bool)
        pairs = np.stack(self.clashes(spans, spans), 1)
        pairs = pairs[turn[pairs[:, 0]] > turn[pairs[:, 1]]]
        for later, earlier in pairs[np.argsort(turn[pairs[:, 0]])].tolist():
            if kept[earlier]:
                kept[later] = False
        return kept

    @cached_property
    def _overlaps(self) -> set[tuple[str, ...]]:
        return set(map(tuple, self.overlaps))


def find_schema(corpus: Sequence[Document]) -> Schema:
    links = Counter(
        (d.entities[link.head].label, link.label, d.entities[link.tail].label)
        for d in corpus
        for link in d.relations
    )
    return Schema(
        labels=sorted({entity.label for document in corpus for entity in document.entities}),
        links=sorted(links, key=lambda link: (-links[link], link)),
        overlaps=sorted({kind for document in corpus for kind in _overlaps(document)}),
        parallel=any(
            len({(r.head, r.tail) for r in d.relations}) < len(d.relations) for d in corpus
        ),
    )


def overlap(one: _Stretch, other: _Stretch) -> Overlap | None:
    """Such as ("org", "holds", "loc"). With labels, so that one stray pair opens up no others."""
    first, second = sorted((one, other), key=lambda span: (span.start, -span.end, span.label))
    if first.end <= second.start:
        return None
    if (first.start, first.end) == (second.start, second.end):
        return first.label, "equals", second.label
    return first.label, "holds" if second.end <= first.end else "crosses", second.label


def _overlaps(document: Document) -> Iterator[Overlap]:
    unfinished: list[_Stretch] = []
    for entity in sorted(document.entities):
        unfinished = [earlier for earlier in unfinished if earlier.end > entity.start]
        yield from filter(None, (overlap(earlier, entity) for earlier in unfinished))
        unfinished.append(entity)
