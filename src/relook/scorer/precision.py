"""Trading recall for precision, by dropping the entities that score least."""

from collections.abc import Sequence

from relook.document import Document
from relook.errors import RelookError
from relook.evaluation.scores import Counts, entity_items

Point = dict[str, float]


def precision_curve(gold: Sequence[Document], predicted: Sequence[Document]) -> list[Point]:
    """The scores at each hundredth of `min_score` that drops a further entity and keeps some."""
    items = list(map(entity_items, gold))
    judged = [
        (entity.score or 0, (entity.label, entity.start, entity.end) in wanted)
        for wanted, document in zip(items, predicted, strict=True)
        for entity in document.entities
    ]
    points: dict[int, Point] = {}
    for min_score in (hundredths / 100 for hundredths in range(100)):
        kept = [is_right for score, is_right in judged if score >= min_score]
        if kept or not points:
            scores = Counts(sum(kept), len(kept), sum(map(len, items))).to_dict()
            figures = {name: scores[name] for name in ("precision", "recall", "f1")}
            points.setdefault(len(kept), {"min_score": min_score, **figures})
    return list(points.values())


def first_to_reach(curve: Sequence[Point], min_precision: float) -> Point:
    for point in curve:
        if point["precision"] >= min_precision:
            return point
    best = max(point["precision"] for point in curve)
    raise RelookError(
        f"tune.min_precision is {min_precision}, but no cut in the scores gives more than "
        f"{int(1000 * best) / 1000} on dev. Lower it."
    )
