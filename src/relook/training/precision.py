"""Trading recall for precision, by dropping the entities that score least."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from relook.document import Document
from relook.errors import RelookError
from relook.metrics import Counts, entity_items

Point = dict[str, float]

_POINTS_DRAWN = 50


def precision_curve(gold: Sequence[Document], predicted: Sequence[Document]) -> list[Point]:
    """The figures with no cut, and then with one midway between each two scores."""
    found, right = Counter[float](), Counter[float]()
    items = list(map(entity_items, gold))
    for wanted, document in zip(items, predicted, strict=True):
        for entity in document.entities:
            found[entity.score or 0] += 1
            right[entity.score or 0] += (entity.label, entity.start, entity.end) in wanted
    left, scores = Counts(right.total(), found.total(), sum(map(len, items))), sorted(found)
    points = [_point(0.0, left)]
    for dropped, kept in pairwise(scores):
        left = Counts(left.correct - right[dropped], left.predicted - found[dropped], left.gold)
        points.append(_point(round((dropped + kept) / 2, 7), left))
    return points


def thinned(curve: list[Point]) -> list[Point]:
    return curve[:: math.ceil(len(curve) / _POINTS_DRAWN)]


def first_to_reach(curve: Sequence[Point], min_precision: float) -> Point:
    for point in curve:
        if point["precision"] >= min_precision:
            return point
    best = max(point["precision"] for point in curve)
    raise RelookError(
        f"tune.min_precision is {min_precision}, but no cut in the scores gives more than "
        f"{int(1000 * best) / 1000} on dev. Lower it."
    )


def _point(min_score: float, counts: Counts) -> Point:
    scores = counts.to_dict()
    return {
        "min_score": min_score,
        **{name: scores[name] for name in ("precision", "recall", "f1")},
    }
