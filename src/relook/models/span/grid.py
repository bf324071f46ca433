"""The odds of every span of a text, under each label."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from relook.models.paths import Scores
from relook.models.span.schema import Schema
from relook.models.tags import Span

# The log-odds of a span that would run past the end of its window.
IMPOSSIBLE = -30.0


def probabilities(log_odds: Scores) -> Scores:
    return np.exp(-np.logaddexp(0, -log_odds))


class SpanGrid:
    def __init__(self, scores: Scores, schema: Schema) -> None:
        """`scores` are log-odds, [first unit, prompt, length - 1].

        There is a prompt for each label. One more may ask which spans head a relation.
        """
        self.scores = scores
        self._schema = schema

    def rescored(self, scores: Scores) -> Self:
        return type(self)(scores, self._schema)

    @staticmethod
    def mean(passes: Sequence[Scores]) -> Scores:
        """The scores of the mean distribution."""
        yes, no = (-np.logaddexp(0, sign * np.stack(passes)) for sign in (-1, 1))
        return np.logaddexp.reduce(yes) - np.logaddexp.reduce(no)

    @cached_property
    def best(self) -> list[Span]:
        """The spans that are more likely than not. Of two that clash, the likelier stays."""
        return sorted({span for spans in self._best_by_unit.values() for span in spans})

    def probability(self, span: Span) -> float:
        label = self._schema.labels.index(span.label)
        return float(probabilities(self.scores[span.start, label, span.end - span.start - 1]))

    def subject_probability(self, span: Span) -> float:
        """That it heads a relation. Only a model with a subject floor is asked."""
        prompt = len(self._schema.labels)
        return float(probabilities(self.scores[span.start, prompt, span.end - span.start - 1]))

    def likely_spans(self, floor: float) -> dict[Span, float]:
        """Every span whose probability is over `floor`."""
        scores = self.scores[:, : len(self._schema.labels)]
        over = scores > np.log(floor / (1 - floor))
        found = zip(np.argwhere(over).tolist(), probabilities(scores[over]), strict=True)
        return {
            Span(start, start + extra + 1, self._schema.labels[label]): float(probability)
            for (start, label, extra), probability in found
        }

    def displaced(self, span: Span) -> set[Span]:
        """The best spans that cannot stand beside this one."""
        return self._clashing(span, self._best_by_unit)

    @cached_property
    def _best_by_unit(self) -> dict[int, list[Span]]:
        likely = self.likely_spans(0.5)
        kept = defaultdict[int, list[Span]](list)
        for span in sorted(likely, key=lambda span: (-likely[span], span)):
            if not self._clashing(span, kept):
                for unit in range(span.start, span.end):
                    kept[unit].append(span)
        return kept

    def _clashing(self, span: Span, by_unit: dict[int, list[Span]]) -> set[Span]:
        near = {other for unit in range(span.start, span.end) for other in by_unit.get(unit, ())}
        return {other for other in near if self._schema.clash(span, other)}
