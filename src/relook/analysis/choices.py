"""What other values of a setting would give on dev, by tuning's own rules."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from relook.training.precision import Point, first_to_reach
from relook.training.tuning import Outcome, best_trial, cheapest_trial

_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1.0)
_PRECISIONS_SHOWN = 5
_WAY = ("threshold", "blend", "by_base", "lookup_rate")

Figures = dict[str, Any]


class Choice(NamedTuple):
    value: float
    point: Point
    is_current: bool


def choices(tuning: Figures, params: Figures) -> dict[str, list[Choice]]:
    """The rows of the report's small tables, by the setting's name."""
    chosen, limits = tuning["chosen"], params["tune"]
    trials = [Outcome(**figures) for figures in tuning["trials"]]
    # By its own F1: that in `chosen` is after the cut for the minimum precision.
    taken = best_trial([t for t in trials if all(getattr(t, key) == chosen[key] for key in _WAY)])

    def within(budget: float) -> list[Outcome]:
        return [trial for trial in trials if trial.lookup_rate <= budget]

    def rows(
        setting: str, current: Point, values: Iterable[float], choose: Callable[[float], Point]
    ) -> dict[str, list[Choice]]:
        """One for each point that a value leads to, under the current value or else the lowest."""
        found = [Choice(limits[setting], current, True)]
        for value in sorted(set(values) - {limits[setting]}):
            if (point := choose(value)) not in [row.point for row in found]:
                found.append(Choice(value, point, False))
        return {setting: sorted(found, key=lambda row: row.value)}

    if params["profile"] == "fast":
        full_size, affordable = chosen["full_size_base_f1"], within(limits["max_lookup_rate"])
        speed = rows(
            "max_f1_loss",
            taken.figures(),
            (_rounded_up(max(full_size - trial.f1, 0), 3) for trial in affordable),
            lambda loss: cheapest_trial(affordable, full_size - loss).figures(),
        )
    else:
        speed = rows(
            "max_lookup_rate",
            taken.figures(),
            (_rounded_up(trial.lookup_rate, 2) for trial in trials),
            lambda budget: best_trial(within(budget)).figures(),
        )
    # The curve is thinned, so only the current row is exact.
    cuts = {point["min_score"]: point for point in [*tuning["precision_curve"], chosen]}
    curve = [cuts[score] for score in sorted(cuts)]
    uncut, highest = curve[0]["precision"], max(point["precision"] for point in curve)
    values = [0.0, *[one for one in _PRECISIONS if uncut < one <= highest][:_PRECISIONS_SHOWN]]
    return speed | rows("min_precision", chosen, values, lambda v: first_to_reach(curve, v))


def _rounded_up(value: float, digits: int) -> float:
    return math.ceil(value * 10**digits) / 10.0**digits
