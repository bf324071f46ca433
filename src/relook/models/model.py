"""What the tagger and the span extractor share: reading a batch of texts, window by window.

A model knows its labels, tokens and rows. Its weights are in its `network`, which is torch's or
an int8 export, so nothing here imports torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from tokenizers import Tokenizer

from relook.arrays import Floats, Ints, offsets_of, ranges
from relook.document import Document
from relook.models.passes import PassSize, by_length, one_pass
from relook.models.rows import Batch, Example, Framing, Row, frame_rows
from relook.models.schema import Schema
from relook.models.spans import Decoding, SpanTable, token_ranges
from relook.models.windows import cut_windows
from relook.settings import Count, Section
from relook.tokenization import Splitter, TokenBatch, TokenKind, WordStarts


class Description(Section):
    """All of a saved model but its weights and vocabulary. The defaults are format 5's."""

    units: TokenKind
    window: Count
    framing: Framing
    word_starts: WordStarts = "after_space"
    reads_names: bool = False
    # Where its encoder came from.
    encoder: str | None = None
    revision: str | None = None


class Model(ABC):
    task: ClassVar[Literal["tagger", "span"]]
    network: Any

    def __init__(self, description: Description, tokenizer: Tokenizer, schema: Schema) -> None:
        self.description, self.schema, self.labels = description, schema, schema.labels
        self.framing = description.framing
        self.splitter = Splitter(
            tokenizer,
            kind=description.units,
            unknown_id=self.framing.unknown_id,
            word_starts=description.word_starts,
        )
        self.pass_size = PassSize()
        # Windows that it need not read again, by their rows' keys.
        self.known: Mapping[str, Floats] = {}

    @abstractmethod
    def decode(self, scores: Floats, text_offset: Ints) -> Decoding: ...

    @abstractmethod
    def mean(self, passes: Sequence[Floats]) -> Floats:
        """The scores of the mean distribution."""

    @abstractmethod
    def targets(self, spans: SpanTable, length: int) -> Any:
        """What each token is to be taught."""

    @abstractmethod
    def batch(self, rows: Sequence[Any], *, static: bool = False) -> Batch:
        """The network's input. A `static` batch has one of a few shapes."""

    @abstractmethod
    def lesson(self, examples: Sequence[Example], *, static: bool = False) -> Batch:
        """A batch with its targets and weights, for the network's loss."""

    @abstractmethod
    def each_row(self, scores: Floats, rows: Sequence[Any]) -> list[Floats]:
        """Each row's part of the network's output, [tokens, ...]."""

    @property
    @abstractmethod
    def score_shape(self) -> tuple[int, ...]:
        """Of one token's scores."""

    @property
    def name_features(self) -> int:
        return 4 * (2 * len(self.labels) + 1) * self.description.reads_names

    @property
    def window(self) -> int:
        """In pieces. A quarter of the encoder's input always stays free for knowledge."""
        return min(self.description.window, self.room(0) * 3 // 4)

    def room(self, taken: int) -> int:
        """How many pieces of context fit beside `taken` pieces of text."""
        return self.framing.room(taken)

    def windows(self, tokens: TokenBatch) -> Ints:
        return cut_windows(tokens, self.window)

    def rows(self, tokens: TokenBatch, *ranges_and_more: Any) -> list[Any]:
        """As `frame_rows`. Tokens without name features have no listed name over them."""
        if tokens.names is None or not self.name_features:
            tokens = replace(tokens, names=np.zeros((len(tokens), self.name_features), "f4"))
        return frame_rows(self.framing, tokens, *ranges_and_more)

    def teachable(self, documents: Sequence[Document], tokens: TokenBatch) -> SpanTable:
        """The gold entities that it can learn. Of two that clash, the longer stays."""
        return teachable(documents, tokens, self.schema)

    def read(self, tokens: TokenBatch) -> Decoding:
        """The windows' scores are joined and decoded once, so no window edge cuts an entity."""
        start, end, core_start, core_end = self.windows(tokens).T
        rows = self.rows(tokens, start, end)
        scored = self.score_once(rows) if self.known else self.score(rows)
        scores = np.concatenate([np.empty((0, *self.score_shape), np.float32), *scored])
        if len(scores) > len(tokens):
            shift = offsets_of(end - start)[:-1] - start
            scores = scores[ranges(core_start + shift, core_end + shift)]
        return self.decode(scores, tokens.text_offset)

    def score(self, rows: Sequence[Row]) -> list[Floats]:
        """Each row's [tokens, ...]."""
        return self.pass_size.fitting(self.network.runtime, partial(self._score_in_passes, rows))

    def score_once(self, rows: Sequence[Row]) -> list[Floats]:
        """As `score`, for rows of windows. Those that are known or repeated cost nothing."""
        keys = [row.key for row in rows]
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in self.known}
        scores = dict(zip(new, self.score(list(new.values())), strict=True))
        return [scores[key] if key in scores else self.known[key] for key in keys]

    def _score_in_passes(self, rows: Sequence[Row], pieces: int) -> list[Floats]:
        # No result is waited for, so each batch is made while a GPU reads the one before.
        started: list[tuple[list[int], Callable[[], Floats]]] = []
        for group in by_length(list(map(len, rows)), pieces):
            batch = self.batch([rows[number] for number in group])
            with one_pass():
                started.append((group, self.network.start(batch)))
        scores: dict[int, Floats] = {}
        for group, result in started:
            scores |= zip(group, self.each_row(result(), [rows[n] for n in group]), strict=True)
        return [scores[number] for number in range(len(rows))]

    def _static_shape(self, rows: Sequence[Row]) -> tuple[int, int]:
        longest = max(len(row.pieces) for row in rows)
        return rounded_up(len(rows)), min(rounded_up(longest), self.framing.max_pieces)


def rounded_up(size: int) -> int:
    """To a power of two, from 16."""
    return max(1 << (size - 1).bit_length(), 16)


def teachable(
    documents: Sequence[Document], tokens: TokenBatch, schema: Schema, longest: int | None = None
) -> SpanTable:
    """Each scores its length in characters. With `longest`, spans up to that many tokens nest."""
    numbers = {label: number for number, label in enumerate(schema.labels)}
    entities = [[e for e in document.entities if e.label in numbers] for document in documents]
    start, end = token_ranges(entities, tokens)
    flat = [(numbers[e.label], e.end - e.start) for of_a_text in entities for e in of_a_text]
    label, size = np.array(flat, np.int64).reshape(-1, 2).T
    fits = (start < end) & (end - start <= (longest or np.inf))
    spans = SpanTable.of(start[fits], end[fits], label[fits], size[fits])
    if longest:
        return spans
    return spans[schema.without_clashes(spans, np.argsort(-spans.score, kind="stable"))]


def exact_spans(
    documents: Sequence[Document], tokens: TokenBatch, labels: Sequence[str]
) -> SpanTable:
    """The entities that start and end where tokens do, with their scores."""
    numbers = {label: number for number, label in enumerate(labels)}
    entities = [document.entities for document in documents]
    start, end = token_ranges(entities, tokens)
    flat = [(e.start, e.end, numbers.get(e.label, -1), e.score or 0) for es in entities for e in es]
    first, last, label, score = np.array(flat, float).reshape(-1, 4).T
    fits = (start < end) & (label >= 0)
    fits[fits] = (tokens.start[start[fits]] == first[fits]) & (
        tokens.end[end[fits] - 1] == last[fits]
    )
    return SpanTable.of(start[fits], end[fits], label[fits], score[fits])
