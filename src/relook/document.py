"""What all parts pass to each other."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, order=True)
class Entity:
    """A labelled mention. Offsets are code points, end exclusive. Only predictions have a score."""

    start: int
    end: int
    label: str
    text: str
    score: float | None = None


@dataclass(frozen=True, order=True)
class Relation:
    """A directed link. `head` and `tail` index the document's entities."""

    head: int
    tail: int
    label: str


@dataclass(frozen=True)
class Document:
    """`fallback` says why a prediction that wanted a second look got only the first."""

    text: str
    entities: list[Entity] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    fallback: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The document as one canonical JSON line."""
        record: dict[str, Any] = {
            "text": self.text,
            "entities": [_entity_record(entity) for entity in self.entities],
        }
        if self.relations:
            record["relations"] = [asdict(relation) for relation in self.relations]
        if self.fallback:
            record["fallback"] = self.fallback
        return record


def _entity_record(entity: Entity) -> dict[str, Any]:
    if entity.score is None:
        return {"start": entity.start, "end": entity.end, "label": entity.label}
    return asdict(entity)
