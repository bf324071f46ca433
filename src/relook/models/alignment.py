"""Entities, in characters, to spans, in units, and back."""

from collections.abc import Iterable
from typing import NamedTuple

from relook.document import Document, Entity
from relook.models.lattice import Lattice
from relook.models.span.grid import SpanGrid
from relook.models.tags import Span
from relook.text.units import Units

# What a model makes of a text: its best spans, and the probability of any other.
Outcome = Lattice | SpanGrid


class Alignment(NamedTuple):
    """`spans` is what a model can be taught. It cannot reproduce the `unreachable` entities."""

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


def align_nested(entities: Iterable[Entity], units: Units, max_length: int) -> Alignment:
    """A boundary inside a unit moves outwards. Entities may overlap, but not be too long."""
    spans, unreachable = set(), []
    for entity in entities:
        start, end = units.covering(entity.start, entity.end)
        fits = 0 < end - start <= max_length
        if fits:
            spans.add(Span(start, end, entity.label))
        if not fits or units.offsets(start, end) != (entity.start, entity.end):
            unreachable.append(entity)
    return Alignment(sorted(spans), unreachable)


def decode(units: Units, outcome: Outcome) -> Document:
    return Document(units.text, [scored_entity(span, units, outcome) for span in outcome.best])


def scored_entity(span: Span, units: Units, outcome: Outcome) -> Entity:
    start, end = units.offsets(span.start, span.end)
    score = round(outcome.probability(span), 6)
    return Entity(start, end, span.label, units.text[start:end], score)
