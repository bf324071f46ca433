"""What a corpus holds, and so what a span extractor is asked and may answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from relook.document import Document

Overlap = Literal["same", "nested", "crossing"]


class _Stretch(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


@dataclass(frozen=True)
class Schema:
    """`links` holds each (head label, relation, tail label), the most frequent first.

    With `parallel`, one head and tail may have several relations.
    """

    labels: list[str]
    links: Sequence[Sequence[str]]
    overlaps: list[Overlap]
    parallel: bool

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
        return kind is not None and kind not in self.overlaps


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
    if one.end <= other.start or other.end <= one.start:
        return None
    if (one.start, one.end) == (other.start, other.end):
        return "same"
    return "nested" if (one.start - other.start) * (one.end - other.end) <= 0 else "crossing"


def _overlaps(document: Document) -> Iterator[Overlap]:
    unfinished: list[_Stretch] = []
    for entity in sorted(document.entities):
        unfinished = [earlier for earlier in unfinished if earlier.end > entity.start]
        yield from filter(None, (overlap(earlier, entity) for earlier in unfinished))
        unfinished.append(entity)
