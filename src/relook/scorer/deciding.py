"""A contest to the final entities."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from relook.document import Entity
from relook.models.model import Model
from relook.models.span.extractor import SpanExtractor
from relook.scorer.logistic import Features, log_odds, probability
from relook.scorer.rivals import BLEND, Contest
from relook.scorer.weights import Scorer

# Whether two spans that overlap cannot both be entities.
Clash = Callable[[Entity, Entity], bool]


def clash_of(model: Model) -> Clash:
    return model.schema.clash if isinstance(model, SpanExtractor) else lambda one, other: True


def decide(
    scorer: Scorer, contest: Contest, opinions: Sequence[Features], clash: Clash
) -> list[Entity]:
    """The settled entities, and then each rival, best first, that clashes with none before it."""
    entities = [_calibrated(scorer, entity) for entity in contest.settled]
    scores = (round(probability(scorer.combination, said), 6) for said in opinions)
    likely = [(-s, r) for s, r in zip(scores, contest.rivals, strict=True) if s > scorer.cutoff]
    covering = defaultdict[int, list[Entity]](list)

    def cover(entity: Entity) -> None:
        for character in range(entity.start, entity.end):
            covering[character].append(entity)

    for entity in entities if likely else ():
        cover(entity)
    for negated, rival in sorted(likely):
        near = (
            other for character in range(rival.start, rival.end) for other in covering[character]
        )
        if not any(clash(rival, other) for other in near):
            entities.append(replace(rival, score=-negated))
            cover(rival)
    return sorted(entity for entity in entities if (entity.score or 0) >= scorer.min_score)


def _calibrated(scorer: Scorer, entity: Entity) -> Entity:
    if not scorer.calibration:
        return entity
    score = probability(scorer.calibration, {BLEND: log_odds(entity.score or 0)})
    return replace(entity, score=round(score, 6))
