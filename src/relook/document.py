"""What all parts pass to each other."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any


@dataclass(frozen=True, order=True)
class Entity:
    """A labelled mention. Offsets are code points, end exclusive. Only predictions have a score.

    `id` and `name` are those of the knowledge's entry that it is linked to, if any.
    """

    start: int
    end: int
    label: str
    text: str
    score: float | None = None
    id: str | None = None
    name: str | None = None


@dataclass(frozen=True, order=True)
class Relation:
    """A directed link. `head` and `tail` index the document's entities."""

    head: int
    tail: int
    label: str
    score: float | None = None


@dataclass(frozen=True)
class Hit:
    """An entry that a look-up found, with its facts as text."""

    title: str
    text: str
    score: float


@dataclass(frozen=True)
class Explanation:
    """A stretch of text that was unsure, or that changed. Without a look-up, `query` is None."""

    start: int
    end: int
    text: str
    first: list[Entity]
    rivals: list[Entity]
    query: str | None
    facts: list[Hit]
    final: list[Entity]
    rule: str | None = None


@dataclass(frozen=True)
class Document:
    """`fallback` says why a prediction that wanted a second look got only the first."""

    text: str
    entities: list[Entity] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    fallback: str | None = None
    explanations: list[Explanation] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The document as one canonical JSON line."""
        record: dict[str, Any] = {
            "text": self.text,
            "entities": [_record(entity) for entity in self.entities],
        }
        if self.relations:
            record["relations"] = [_record(relation) for relation in self.relations]
        if self.fallback:
            record["fallback"] = self.fallback
        if self.explanations is not None:
            record["explanations"] = list(map(_without_unset, self.explanations))
        return record

    def _repr_html_(self) -> str:
        """How notebooks show it."""
        from relook.display.markup import document_html  # Jinja is slow to import.

        return document_html(self)


def overlap_search(entities: Sequence[Entity]) -> Callable[[int, int], list[Entity]]:
    """Finds sorted entities, which may nest, by the characters that they touch."""
    starts = [entity.start for entity in entities]
    furthest = list(accumulate((entity.end for entity in entities), max))

    def find(start: int, end: int) -> list[Entity]:
        near = entities[bisect_right(furthest, start) : bisect_left(starts, end)]
        return [entity for entity in near if entity.end > start]

    return find


def _record(item: Entity | Relation) -> dict[str, Any]:
    left_out = ("text", "score") if item.score is None else ()
    return {k: value for k, value in vars(item).items() if k not in left_out and value is not None}


def _without_unset(item: Explanation | Entity | Hit) -> dict[str, Any]:
    """As `asdict`, which would copy every value and take ten times as long."""
    return {
        key: list(map(_without_unset, value)) if isinstance(value, list) else value
        for key, value in vars(item).items()
        if value is not None or key not in ("id", "name", "rule")
    }
