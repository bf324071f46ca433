"""The odds of every span of a batch, under each label."""

from dataclasses import replace

import numpy as np

from relook.arrays import Floats
from relook.models.schema import Schema
from relook.models.spans import FLOOR, SpanTable

# The log-odds of a span that would run past the end of its window.
IMPOSSIBLE = -30.0


def probabilities(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


class SpanGrid:
    def __init__(self, scores: Floats, schema: Schema) -> None:
        """`scores` are log-odds, [first token, prompt, length - 1].

        There is a prompt for each label. One more may ask which spans head a relation.
        """
        self.scores = scores
        self._schema = schema

    def probability(self, spans: SpanTable) -> Floats:
        extra, longest = spans.end - spans.start - 1, self.scores.shape[2] - 1
        log_odds = self.scores[spans.start, spans.label, np.minimum(extra, longest)]
        return probabilities(np.where(extra > longest, IMPOSSIBLE, log_odds)).astype(float)

    def spans(self, floor: float = FLOOR) -> SpanTable:
        """The best spans are more likely than not. Of two that clash, the likelier stays."""
        scores = self.scores[:, : len(self._schema.labels)]
        start, label, extra = np.nonzero(scores > np.log(floor / (1 - floor)))
        found = probabilities(scores[start, label, extra])
        table = SpanTable.of(start, start + extra + 1, label, found)
        best = table.p_first > 0.5
        order = np.argsort(-table.p_first[best], kind="stable")
        best[best] = self._schema.without_clashes(table[best], order)
        return replace(table, first=best, best=best)
