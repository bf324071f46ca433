"""Fitting the scorer: its many weights on the folds' guesses, and its few on dev."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from relook.document import Document, Entity
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import fold
from relook.metrics import entity_items
from relook.scorer.features import look_up_names, span_features
from relook.scorer.logistic import BIAS, Features, Weights, fit, log_odds
from relook.scorer.rivals import BLEND, FIRST, Contest

_EVIDENCE_PENALTY = 3.0
_DEV_PENALTY = 0.3
# A feature of fewer names would only let the scorer learn those names by heart.
_FEWEST_NAMES = 3
_LEAST_SLOPE = 0.05


def fit_evidence(
    gold: Sequence[Document], guessed: Sequence[Document], source: KnowledgeSource | None
) -> Weights:
    """What features add to the probability from a fold model that never saw the text."""
    spans = [span for document in guessed for span in document.entities]
    names = look_up_names(source, spans)
    rows = [row for document in guessed for row in span_features(document.entities, names)]
    pairs = {(name, fold(s.text)) for row, s in zip(rows, spans, strict=True) for name in row}
    uses = Counter(name for name, _ in pairs)
    common = [
        {name: value for name, value in row.items() if uses[name] >= _FEWEST_NAMES}
        | {FIRST: log_odds(span.score or 0)}
        for row, span in zip(rows, spans, strict=True)
    ]
    truths = _truths(gold, (document.entities for document in guessed))
    weights = fit(common, truths, trusted=[FIRST], penalty=_EVIDENCE_PENALTY)
    del weights[FIRST]  # The base model is surer than the fold models: dev weighs it.
    return weights


def fit_combination(
    dev: Sequence[Document], contests: Sequence[Contest], opinions: Sequence[Sequence[Features]]
) -> Weights:
    rows = [said for of_a_text in opinions for said in of_a_text]
    truths = _truths(dev, (contest.rivals for contest in contests))
    return fit(rows, truths, trusted=[FIRST, BLEND], penalty=_DEV_PENALTY)


def fit_calibration(dev: Sequence[Document], decoded: Sequence[Sequence[Entity]]) -> Weights:
    rows = [{BLEND: log_odds(entity.score or 0)} for entities in decoded for entity in entities]
    weights = fit(rows, _truths(dev, decoded), trusted=[BLEND], penalty=_DEV_PENALTY)
    # A small dev set can suggest that surer is worse. Keep the order, and the mean score.
    if (missing := _LEAST_SLOPE - weights[BLEND]) > 0:
        middle = fmean(row[BLEND] for row in rows)
        return {BIAS: round(weights[BIAS] - missing * middle, 4), BLEND: _LEAST_SLOPE}
    return weights


def _truths(gold: Sequence[Document], guessed: Iterable[Sequence[Entity]]) -> list[bool]:
    return [
        (span.label, span.start, span.end) in wanted
        for wanted, spans in zip(map(entity_items, gold), guessed, strict=True)
        for span in spans
    ]
