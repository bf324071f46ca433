"""Fitting the reranker: its many weights on out-of-fold predictions, and its few on dev."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from relook.arrays import Flags, Floats
from relook.document import Document
from relook.inference.features import Columns, look_up_names, neighbour_features, text_features
from relook.inference.reranker import BIAS, BLEND, FIRST, Weights, log_odds
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import fold
from relook.models.model import Model, exact_spans
from relook.training.logistic import fit

_EVIDENCE_PENALTY = 3.0
_DEV_PENALTY = 0.3
# A feature of fewer names would only let the reranker learn those names by heart.
_FEWEST_NAMES = 3
_LEAST_SLOPE = 0.05


def fit_evidence(
    model: Model,
    gold: Sequence[Document],
    predicted: Sequence[Document],
    source: KnowledgeSource | None,
) -> Weights:
    """What features add to the probability from a fold model that never saw the text."""
    tokens = model.splitter.split([document.text for document in gold])
    spans = exact_spans(predicted, tokens, model.labels)
    texts = tokens.strings(spans.start, spans.end)
    named = look_up_names(source, texts)
    neighbours = _rows(neighbour_features(spans, np.array([text in named for text in texts], bool)))
    rows = []
    for text, label, around in zip(texts, spans.label, neighbours, strict=True):
        own = {k: v for k, v in (text_features(text, named.get(text, ())) | around).items() if v}
        rows.append(own | {f"{model.labels[label]}: {name}": v for name, v in own.items()})
    pairs = {(name, fold(text)) for row, text in zip(rows, texts, strict=True) for name in row}
    uses = Counter(name for name, _ in pairs)
    common = [
        {name: value for name, value in row.items() if uses[name] >= _FEWEST_NAMES} | {FIRST: odds}
        for row, odds in zip(rows, log_odds(spans.p_first), strict=True)
    ]
    right = spans.among(exact_spans(gold, tokens, model.labels))
    weights = fit(common, right, trusted=[FIRST], penalty=_EVIDENCE_PENALTY)
    del weights[FIRST]  # The base model is surer than the fold models: dev weighs it.
    return weights


def fit_combination(columns: Columns, right: Flags) -> Weights:
    return fit(_rows(columns), right, trusted=[FIRST, BLEND], penalty=_DEV_PENALTY)


def fit_calibration(probability: Floats, right: Flags) -> Weights:
    odds = log_odds(probability.round(6))
    weights = fit(_rows({BLEND: odds}), right, trusted=[BLEND], penalty=_DEV_PENALTY)
    # A small dev set can suggest that surer is worse. Keep the order, and the mean score.
    if (missing := _LEAST_SLOPE - weights[BLEND]) > 0:
        return {BIAS: round(weights[BIAS] - missing * float(odds.mean()), 4), BLEND: _LEAST_SLOPE}
    return weights


def _rows(columns: Columns) -> list[dict[str, float]]:
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]
