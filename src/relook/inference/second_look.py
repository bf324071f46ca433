"""Looking up what is unsure, reading it again, and blending the two looks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relook.arrays import Floats, Ints, offsets_of, ranges
from relook.inference.excerpts import excerpts
from relook.inference.retrieval import Hits, knowledge_pieces
from relook.inference.uncertainty import Question
from relook.knowledge.source import KnowledgeSource, look_up
from relook.models.model import Model
from relook.models.rows import FIRST_TAG_HINT, MASK_HINT, Row
from relook.models.spans import Decoding, SpanTable
from relook.models.windows import Window
from relook.settings import FusionSettings
from relook.tokenization import TokenBatch

# A window may be read many times, so a long text's rows are not all held together.
_TOKENS_AT_ONCE = 32_768


class Answer(NamedTuple):
    """The second look's scores for the tokens `at`, and how many pieces it read for them."""

    at: Ints
    scores: Floats
    pieces: int


@dataclass(frozen=True)
class SecondLook:
    model: Model
    source: KnowledgeSource | None
    hits: int
    settings: FusionSettings
    # The tokens that it reads on each side of a region. None is the whole window.
    context: int | None = None

    @classmethod
    def by_base(cls, base: Model, context: int | None) -> "SecondLook":
        """A student's teacher reads the text alone, with no hints and no facts."""
        return cls(base, None, 0, FusionSettings(retrieval=False, label_embedding=False), context)

    def look_up(self, questions: Sequence[Question]) -> Hits:
        if self.source is None or not self.settings.retrieval:
            return {}
        return look_up(self.source, (query for q in questions for query in q.queries), self.hits)

    def rows(self, tokens: TokenBatch, questions: Sequence[Question], hits: Hits) -> list[Row]:
        """`[CLS] text [SEP] knowledge [SEP]`. Knowledge gets only the room that the text leaves."""
        if not questions:
            return []
        start, end = np.array([question.window[:2] for question in questions]).T
        hints, contexts = None, []
        if self.settings.label_embedding:
            tags = FIRST_TAG_HINT + np.concatenate([one.provisional for one in questions])
            hints = np.where(np.concatenate([one.unsure for one in questions]), MASK_HINT, tags)
        if hits and self.settings.retrieval:
            left = self.model.room(0) - (tokens.piece_offset[end] - tokens.piece_offset[start])
            rooms = np.minimum(left, self.settings.knowledge_pieces).tolist()
            found = [[hits[query] for query in question.queries] for question in questions]
            contexts = knowledge_pieces(self.model.splitter, found, rooms)
        return self.model.rows(tokens, start, end, hints, contexts)

    def answers(
        self, tokens: TokenBatch, asked: Sequence[Sequence[Question]], hits: Hits
    ) -> list[Answer]:
        """One for each list of questions. A row that several of them share is read once."""
        if self.context is not None:
            asked = [list(excerpts(questions, self.context)) for questions in asked]
        parts = []
        for first in range(0, len(tokens) + 1, _TOKENS_AT_ONCE):
            part = range(first, first + _TOKENS_AT_ONCE)
            some = [[q for q in questions if q.window.core_start in part] for questions in asked]
            parts.append(self._answers(tokens, some, hits))
        return [
            Answer(np.concatenate(at), np.concatenate(scores), sum(pieces))
            for each in zip(*parts, strict=True)
            for at, scores, pieces in [zip(*each, strict=True)]
        ]

    def _answers(
        self, tokens: TokenBatch, asked: Sequence[Sequence[Question]], hits: Hits
    ) -> list[Answer]:
        rows = self.rows(tokens, [question for questions in asked for question in questions], hits)
        scores, edges = self.model.score_once(rows), offsets_of(list(map(len, asked)))
        return [
            self._answer(questions, scores[first:last], sum(map(len, rows[first:last])))
            for questions, (first, last) in zip(asked, pairwise(edges), strict=True)
        ]

    def _answer(
        self, questions: Sequence[Question], scores: Sequence[Floats], pieces: int
    ) -> Answer:
        """Where a window took several passes, their distributions are averaged."""
        passes: dict[Window, list[Floats]] = {}
        for (window, *_), one in zip(questions, scores, strict=True):
            core = one[window.core_start - window.start : window.core_end - window.start]
            passes.setdefault(window, []).append(core)
        means = [self.model.mean(each) if len(each) > 1 else each[0] for each in passes.values()]
        _, _, start, end = np.array(list(passes), np.int64).reshape(-1, 4).T
        nothing = np.empty((0, *self.model.score_shape), np.float32)
        return Answer(ranges(start, end), np.concatenate([nothing, *means]), pieces)


def blended(
    model: Model,
    tokens: TokenBatch,
    first: Decoding,
    spans: SpanTable,
    answer: Answer,
    weight: float,
) -> SpanTable:
    """The table under a weighted mean of the looks' scores. `weight` is the second's share."""
    texts = np.unique(tokens.text[answer.at])
    at = tokens.of_texts(texts)  # Only these are decoded again.
    scores, answered = first.scores[at], at.searchsorted(answer.at)
    scores[answered] += weight * (answer.scores - scores[answered])
    second = model.decode(scores, offsets_of(np.diff(tokens.text_offset)[texts]))

    found = second.spans()
    found = replace(found, start=at[found.start], end=at[found.end - 1] + 1)
    chosen, found = found[found.best], found[~found.among(spans)]
    found = replace(found, p_first=first.probability(found), first=np.zeros(len(found), bool))
    table = spans.joined(found)
    again = np.isin(tokens.text[table.start], texts)
    own, p, best = table[again], table.p_first.copy(), table.first.copy()
    best[again] = own.among(chosen)
    start = at.searchsorted(own.start)
    p[again] = second.probability(replace(own, start=start, end=start + own.end - own.start))
    return replace(table, p_second=p, best=best, score=p)
