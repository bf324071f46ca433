"""The last word on each candidate span: logistic regressions, stored as their weights."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic import Field

from relook.arrays import Flags, Floats, offsets_of
from relook.document import Document
from relook.inference.features import Columns, Named, neighbour_features, text_features
from relook.models.schema import Schema
from relook.models.spans import SpanTable
from relook.settings import Section

Weights = dict[str, float]

BIAS, FIRST, BLEND, EVIDENCE = "", "first look", "blend", "evidence"
_SUREST = 1 - 1e-5


def log_odds(probability: Floats | float) -> Floats:
    bounded = np.clip(probability, 1 - _SUREST, _SUREST)
    return np.log(bounded / (1 - bounded))


def regression(weights: Weights, columns: Columns) -> Floats:
    terms = (weights.get(name, 0.0) * values for name, values in columns.items())
    return ((1 + np.tanh(sum(terms, np.array(weights.get(BIAS, 0.0))) / 2)) / 2).round(6)


def calibrated(weights: Weights, probability: Floats) -> Floats:
    rounded = probability.round(6)
    return regression(weights, {BLEND: log_odds(rounded)}) if weights else rounded


class Ranking(NamedTuple):
    """`settled` spans stand as they are. `candidates` are scored from their `columns`."""

    settled: SpanTable
    candidates: SpanTable
    columns: Columns
    # The candidates that were looked up by name, and what was found.
    looked_up: Flags
    named: Named


class Reranker(Section):
    """With no weights, entities and their scores are those of the blend."""

    # Entities that score less are dropped, for the sake of tune.min_precision.
    min_score: float = 0.0
    # From a settled entity's probability to its score, and the same for a relation.
    calibration: Weights = Field(default_factory=dict)
    relation_calibration: Weights = Field(default_factory=dict)
    # A candidate must score more than this to become an entity.
    cutoff: float = 0.5
    # From the looks' probabilities, the evidence and the name matches to a candidate's score.
    combination: Weights = Field(default_factory=dict)
    # From a span's features to the evidence for it.
    evidence: Weights = Field(default_factory=dict)

    def select(
        self, ranking: Ranking, schema: Schema, barred: SpanTable | None = None
    ) -> SpanTable:
        """The settled spans, and then each candidate, best first, that clashes with none before."""
        settled, candidates = ranking.settled, ranking.candidates
        kept = replace(settled, score=calibrated(self.calibration, settled.score))
        if len(candidates):
            candidates = replace(candidates, score=regression(self.combination, ranking.columns))
            kept = kept.joined(candidates[candidates.score > self.cutoff])
        kept = kept[~kept.among(barred)] if barred else kept
        if len(candidates):
            kept = kept[
                schema.without_clashes(kept, np.lexsort((-kept.score, ~kept.among(settled))))
            ]
        return kept[kept.score >= self.min_score]

    def with_relation_scores(self, documents: list[Document]) -> list[Document]:
        if not self.relation_calibration:
            return documents
        raw = np.array([link.score for document in documents for link in document.relations])
        scores = iter(calibrated(self.relation_calibration, raw).tolist())
        return [
            replace(one, relations=[replace(link, score=next(scores)) for link in one.relations])
            for one in documents
        ]


class Evidence:
    """The evidence weights as a matrix, [features, labels]. Row 0 is for unknown features."""

    def __init__(self, weights: Weights, labels: Sequence[str]) -> None:
        # A feature has one weight for all labels, and one more for each, named `label: feature`.
        columns: dict[str, int | slice] = {label: n for n, label in enumerate(labels)}
        columns[""] = slice(None)
        parts = [name.rpartition(": ") for name in weights]
        self._rows = {name: n for n, name in enumerate(dict.fromkeys(p[2] for p in parts), 1)}
        self._matrix = np.zeros((len(self._rows) + 1, len(labels)))
        for (label, _, name), weight in zip(parts, weights.values(), strict=True):
            self._matrix[self._rows[name], columns[label]] += weight
        self._bias = weights.get(BIAS, 0.0)

    def of(self, spans: SpanTable, texts: Sequence[str], named: Named) -> Floats:
        """As log-odds, for spans with these texts."""
        if not len(spans):
            return np.zeros(0)
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        features = [text_features(text, named.get(text, ())) for text in numbers]
        rows = [self._rows.get(name, 0) for name in chain.from_iterable(features)]
        values = np.fromiter(chain.from_iterable(map(dict.values, features)), float, len(rows))
        firsts = offsets_of(list(map(len, features)))[:-1]
        of_texts = np.add.reduceat(self._matrix[rows] * values[:, None], firsts)
        evidence = self._bias + of_texts[list(map(numbers.__getitem__, texts)), spans.label]
        is_named = np.fromiter(map(named.__contains__, texts), bool, len(texts))
        for name, column in neighbour_features(spans, is_named).items():
            evidence += self._matrix[self._rows.get(name, 0), spans.label] * column
        return evidence
