"""The spans that compete for a text's unsure stretches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from relook.document import Entity
from relook.models.alignment import Outcome, scored_entity
from relook.models.tags import Span
from relook.scorer.features import Names, span_features
from relook.scorer.logistic import Features, Weights, log_odds, weighted_sum
from relook.uncertainty.components import units_in
from relook.uncertainty.questions import Question
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import LOWEST_THRESHOLD

FIRST, BLEND, EVIDENCE = "first look", "blend", "evidence"


@dataclass(frozen=True)
class Contest:
    """`settled` entities stand as they are. `rivals` are scored by the blend, and sorted."""

    settled: list[Entity]
    rivals: list[Entity]
    first_probabilities: list[float]

    def opinions(self, names: Names, evidence: Weights) -> list[Features]:
        """What each look and the evidence say of each rival, as log-odds."""
        features = span_features(self.rivals, names)
        return [
            {
                FIRST: log_odds(first),
                BLEND: log_odds(rival.score or 0),
                EVIDENCE: weighted_sum(evidence, its_features),
            }
            for rival, first, its_features in zip(
                self.rivals, self.first_probabilities, features, strict=True
            )
        ]


def no_contest(reading: Reading, outcome: Outcome) -> Contest:
    return Contest([scored_entity(span, reading.units, outcome) for span in outcome.best], [], [])


def contest(
    reading: Reading, blended: Outcome, questions: Sequence[Question], *, overruling: bool = False
) -> Contest:
    """A rival touches a masked stretch, and one of the looks thinks it possible.

    With `overruling`, whatever the blend changed counts as masked, however sure the first look was.
    """
    first = reading.outcome
    if not questions:
        return no_contest(reading, first)
    unsure = units_in(component for question in questions for component in question.masked)
    for changed in set(first.best) ^ set(blended.best) if overruling else ():
        unsure.update(range(changed.start, changed.end))

    def is_settled(span: Span) -> bool:
        return unsure.isdisjoint(range(span.start, span.end))

    possible = chain(first.likely_spans(LOWEST_THRESHOLD), blended.likely_spans(LOWEST_THRESHOLD))
    rivals = sorted({span for span in possible if not is_settled(span)})
    return Contest(
        [scored_entity(span, reading.units, first) for span in first.best if is_settled(span)],
        [scored_entity(span, reading.units, blended) for span in rivals],
        list(map(first.probability, rivals)),
    )
