"""Training labels that the fold models, which never saw them, disagree with."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from typing import Any, NamedTuple

from relook.document import Document, Entity, overlap_search
from relook.io import document_from
from relook.models.schema import Schema, find_schema

_CONTEXT_CHARACTERS = 150


class Suspect(NamedTuple):
    """`score` is how much likelier the suggestion is than the label. None means no entity."""

    score: float
    kind: str
    number: int
    text: str
    labelled: Entity | None
    suggested: Entity | None

    def to_dict(self) -> dict[str, Any]:
        """A long text is cut to the passage. Offsets still count from the whole text's start."""
        both = {"labelled": self.labelled, "suggested": self.suggested}
        start = min(entity.start for entity in both.values() if entity) - _CONTEXT_CHARACTERS
        end = max(entity.end for entity in both.values() if entity) + _CONTEXT_CHARACTERS
        return {
            "score": round(self.score, 4),
            "kind": self.kind,
            "number": self.number,
            **{name: entity and _fields(entity) for name, entity in both.items()},
            "passage": self.text[max(start, 0) : end],
            "passage_start": max(start, 0),
        }


def likeliest_mistakes(
    records: Sequence[dict[str, Any]], limit: int, *, nesting: bool = False
) -> list[Suspect]:
    """Each record holds a sentence's `number`, its `gold` and its out-of-fold `predicted`."""
    corpus = [document_from(record["gold"]) for record in records]
    schema = find_schema(corpus if nesting else [])
    every = (
        suspect
        for record, gold in zip(records, corpus, strict=True)
        for suspect in _suspects(record["number"], gold, document_from(record["predicted"]), schema)
    )
    return nlargest(limit, every, key=lambda suspect: suspect.score)


def _suspects(number: int, gold: Document, guesses: Document, schema: Schema) -> Iterator[Suspect]:
    """`guesses` holds every span with any probability. Spans that may overlap are no rivals."""
    believed = {replace(guess, score=None): guess.score or 0.0 for guess in guesses.entities}
    labels = set(gold.entities)
    near_guesses, near_labels = overlap_search(list(believed)), overlap_search(gold.entities)
    for label in gold.entities:
        near = [g for g in near_guesses(label.start, label.end) if schema.clash(label, g)]
        nothing = 1 - sum(believed[guess] for guess in near)
        rivals = [(believed[guess], guess) for guess in near if guess not in labels]
        chance, rival = max([(nothing, None), *rivals], key=lambda pair: pair[0])
        if (margin := chance - believed.get(label, 0.0)) > 0:
            labelled = replace(label, score=believed.get(label, 0.0))
            suggested = rival and replace(rival, score=chance)
            yield Suspect(margin, _kind(label, rival), number, gold.text, labelled, suggested)
    for guess, chance in believed.items():
        opposed = any(schema.clash(guess, label) for label in near_labels(guess.start, guess.end))
        if chance > 0.5 and not opposed:
            suggested = replace(guess, score=chance)
            yield Suspect(2 * chance - 1, "missing", number, gold.text, None, suggested)


def _kind(label: Entity, rival: Entity | None) -> str:
    if rival is None:
        return "spurious"
    return "label" if (rival.start, rival.end) == (label.start, label.end) else "boundary"


def _fields(entity: Entity) -> dict[str, Any]:
    return {name: getattr(entity, name) for name in ("start", "end", "label", "text", "score")}
