"""The one form that a span has between the encoder and the user."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from relook.arrays import Flags, Floats, Ints
from relook.document import Entity
from relook.tokenization import TokenBatch

# A span that a look finds less likely than this is not in the table.
FLOOR = 0.01
_MAX_LABELS = 1024


class Span(NamedTuple):
    """One row, for the few steps that go span by span."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class SpanTable:
    """M spans of a batch, sorted by `start`, `end` and `label`. The first two count its tokens.

    `first` marks the first look's entities, and `best` those of both looks together. Until there
    is a second look, its columns repeat the first's.
    """

    start: Ints
    end: Ints
    label: Ints
    p_first: Floats
    p_second: Floats
    first: Flags
    best: Flags
    score: Floats

    @classmethod
    def of(cls, start: Any, end: Any, label: Any, p: Any = 1.0, best: Any = True) -> Self:
        """Sorted, and with each span once: its first mention counts."""
        start, end, label = (np.asarray(column, np.int64) for column in (start, end, label))
        p, best = np.full(len(start), p, float), np.full(len(start), best, bool)
        return cls(start, end, label, p, p, best, best, p).joined()

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints | Flags) -> Self:
        return type(self)(*(column[rows] for column in self._columns))

    def joined(self, *others: Self) -> Self:
        """With the spans of others that it lacks."""
        tables = (self, *others)
        rows = np.unique(np.concatenate([table.keys for table in tables]), return_index=True)[1]
        columns = zip(*(table._columns for table in tables), strict=True)
        return type(self)(*(np.concatenate(parts)[rows] for parts in columns))

    @property
    def keys(self) -> Ints:
        """A number for each span that sorts as spans do."""
        return ((self.start << 21) + self.end - self.start) * _MAX_LABELS + self.label

    def among(self, other: "SpanTable") -> Flags:
        return np.isin(self.keys, other.keys)

    def touching(self, tokens: Flags) -> Flags:
        before = np.concatenate([[0], tokens.cumsum()])
        return before[self.end] > before[self.start]

    def rows(self, labels: Sequence[str]) -> list[Span]:
        named = (labels[number] for number in self.label.tolist())
        return list(map(Span, self.start.tolist(), self.end.tolist(), named))

    def entities(self, tokens: TokenBatch, labels: Sequence[str]) -> list[list[Entity]]:
        """Those of each text."""
        found: list[list[Entity]] = [[] for _ in tokens.texts]
        places, scores = tokens.places(self.start, self.end), self.score.round(6).tolist()
        for (n, start, end), label, score in zip(places, self.label.tolist(), scores, strict=True):
            found[n].append(Entity(start, end, labels[label], tokens.texts[n][start:end], score))
        return found

    @property
    def _columns(self) -> list[Any]:
        return [getattr(self, name) for name in _COLUMNS]


_COLUMNS = [column.name for column in fields(SpanTable)]


class Decoding(Protocol):
    """What a model's scores for a batch, [tokens, ...], say of its spans."""

    scores: Floats

    def spans(self, floor: float = FLOOR) -> SpanTable:
        """The best spans, and every other whose probability is over `floor`."""

    def probability(self, spans: SpanTable) -> Floats:
        """Of any spans, [M]."""


def token_ranges(entities: Sequence[Sequence[Entity]], tokens: TokenBatch) -> tuple[Ints, Ints]:
    """The tokens under each text's entities. A boundary inside a token moves outwards."""
    places = [(n, e.start, e.end) for n, of_a_text in enumerate(entities) for e in of_a_text]
    return tokens.covering(*np.array(places, np.int64).reshape(-1, 3).T)
