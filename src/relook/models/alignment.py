"""Entities, in characters, to spans, in units, and back."""

from collections.abc import Iterable
from typing import NamedTuple

from relook.document import Document, Entity
from relook.models.lattice import Lattice
from relook.models.tags import Span
from relook.text.units import Units


class Alignment(NamedTuple):
    """`spans` is what a tagger can be taught. It cannot reproduce the `unreachable` entities."""

    spans: list[Span]
    unreachable: list[Entity]


def align(entities: Iterable[Entity], units: Units) -> Alignment:
    """A boundary inside a unit moves outwards. Of entities that overlap, the longest stays."""
    taken = bytearray(len(units))
    spans, unreachable = [], []
    for entity in sorted(entities, key=lambda entity: (entity.start - entity.end, entity)):
        start, end = units.covering(entity.start, entity.end)
        fits = start < end and not any(taken[start:end])
        if fits:
            taken[start:end] = b"\1" * (end - start)
            spans.append(Span(start, end, entity.label))
        if not fits or units.offsets(start, end) != (entity.start, entity.end):
            unreachable.append(entity)
    return Alignment(sorted(spans), unreachable)


def decode(units: Units, lattice: Lattice) -> Document:
    """The best legal path as entities, each scored with its span's probability."""
    entities = []
    for span in lattice.best:
        start, end = units.offsets(span.start, span.end)
        score = round(lattice.probability(span), 6)
        entities.append(Entity(start, end, span.label, units.text[start:end], score))
    return Document(units.text, entities)
