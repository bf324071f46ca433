"""Strict scores: a prediction counts only if its offsets and its label are exactly right."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from relook.document import Document

# What must match. The label comes first.
Item = tuple[Any, ...]


@dataclass(frozen=True)
class Counts:
    correct: int
    predicted: int
    gold: int

    @property
    def f1(self) -> float:
        return share(2 * self.correct, self.predicted + self.gold)

    @property
    def precision(self) -> float:
        return share(self.correct, self.predicted)

    def to_dict(self) -> dict[str, Any]:
        return {
            "precision": self.precision,
            "recall": share(self.correct, self.gold),
            "f1": self.f1,
            **asdict(self),
        }


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def entity_items(document: Document) -> set[Item]:
    return {(entity.label, entity.start, entity.end) for entity in document.entities}


def relation_items(document: Document) -> set[Item]:
    ends = [(entity.label, entity.start, entity.end) for entity in document.entities]
    return {(link.label, ends[link.head], ends[link.tail]) for link in document.relations}


def count(
    gold: Iterable[Document], predicted: Iterable[Document], items: Callable[[Document], set[Item]]
) -> tuple[Counts, dict[str, Counts]]:
    """Counts overall and for each label."""
    correct, found, wanted = Counter[str](), Counter[str](), Counter[str]()
    for truth, guess in zip(map(items, gold), map(items, predicted), strict=True):
        correct.update(item[0] for item in truth & guess)
        found.update(item[0] for item in guess)
        wanted.update(item[0] for item in truth)
    labels = {
        name: Counts(correct[name], found[name], wanted[name]) for name in sorted(found | wanted)
    }
    return Counts(correct.total(), found.total(), wanted.total()), labels


def entity_counts(gold: Iterable[Document], predicted: Iterable[Document]) -> Counts:
    return count(gold, predicted, entity_items)[0]


def link_counts(gold: Iterable[Document], predicted: Iterable[Document]) -> Counts:
    """Of the ids on rightly found mentions. A gold mention with no id should get none."""
    correct = found = wanted = 0
    for truth, guess in zip(gold, predicted, strict=True):
        ids = {(e.label, e.start, e.end): e.id for e in truth.entities}
        for entity in guess.entities:
            if (mention := (entity.label, entity.start, entity.end)) in ids:
                found += entity.id is not None
                wanted += ids[mention] is not None
                correct += same_id(entity.id, ids[mention])
    return Counts(correct, found, wanted)


def same_id(one: str | None, other: str | None) -> bool:
    """Corpora often leave out an id's prefix: D003924 is MESH:D003924."""
    if not (one and other):
        return False
    return one == other or one.partition(":")[2] == other or other.partition(":")[2] == one


def overall_f1(gold: Iterable[Document], predicted: Iterable[Document]) -> float:
    """Of entities and relations counted together."""
    return count(gold, predicted, lambda d: entity_items(d) | relation_items(d))[0].f1


def strict_scores(
    gold: Iterable[Document],
    predicted: Iterable[Document],
    items: Callable[[Document], set[Item]] = entity_items,
) -> dict[str, Any]:
    overall, labels = count(gold, predicted, items)
    return {**overall.to_dict(), "labels": {name: c.to_dict() for name, c in labels.items()}}
