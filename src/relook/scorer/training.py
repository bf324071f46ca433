"""Fitting the scorer: its many weights on the folds' guesses, and its few on dev."""

from collections import Counter
from collections.abc import Iterable, Sequence

from relook.document import Document, Entity
from relook.evaluation.scores import entity_items
from relook.knowledge.source import KnowledgeSource
from relook.scorer.features import look_up_names, span_features
from relook.scorer.logistic import Features, Weights, fit, log_odds
from relook.scorer.rivals import BLEND, FIRST, Contest

_EVIDENCE_PENALTY = 3.0
_DEV_PENALTY = 0.3
# A feature of fewer spans would add to the model's size and to little else.
_FEWEST_SPANS = 3


def fit_evidence(
    gold: Sequence[Document], guessed: Sequence[Document], source: KnowledgeSource | None
) -> Weights:
    """What features add to the probability from a fold model that never saw the text."""
    spans = [span for document in guessed for span in document.entities]
    names = look_up_names(source, spans)
    rows = [row for document in guessed for row in span_features(document.entities, names)]
    uses = Counter(name for row in rows for name in row)
    common = [
        {name: value for name, value in row.items() if uses[name] >= _FEWEST_SPANS}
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
    return fit(rows, _truths(dev, decoded), trusted=[BLEND], penalty=_DEV_PENALTY)


def _truths(gold: Sequence[Document], guessed: Iterable[Sequence[Entity]]) -> list[bool]:
    return [
        (span.label, span.start, span.end) in wanted
        for wanted, spans in zip(map(entity_items, gold), guessed, strict=True)
        for span in spans
    ]
