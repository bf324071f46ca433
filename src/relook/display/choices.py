"""What other values of a setting would give on dev, as rows for the report's small tables."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from relook.display.verdict import Figures

_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1.0)
_PRECISIONS_SHOWN = 5


class Choice(NamedTuple):
    value: float
    point: Figures
    is_current: bool


def budgets(tuning: Figures, limits: Figures) -> list[Choice]:
    """For tune.max_lookup_rate."""
    trials = tuning["trials"]
    return _choices(
        (_rounded_up(trial["lookup_rate"], 2) for trial in trials),
        limits["max_lookup_rate"],
        lambda budget: _best(trial for trial in trials if trial["lookup_rate"] <= budget),
    )


def costs(tuning: Figures, limits: Figures) -> list[Choice]:
    """For the fast profile's tune.max_f1_loss, the cheapest first."""
    full_size = tuning["chosen"]["full_size_base_f1"]
    trials = sorted(
        (trial for trial in tuning["trials"] if trial["lookup_rate"] <= limits["max_lookup_rate"]),
        key=lambda trial: (trial["cost"], trial["lookup_rate"], -trial["f1"]),
    )
    return _choices(
        (_rounded_up(max(full_size - trial["f1"], 0), 3) for trial in trials),
        limits["max_f1_loss"],
        lambda loss: next((one for one in trials if one["f1"] >= full_size - loss), _best(trials)),
    )[::-1]


def precisions(tuning: Figures, limits: Figures) -> list[Choice]:
    """For tune.min_precision. The curve is thinned, so only the current row is exact."""
    curve = sorted([tuning["chosen"], *tuning["precision_curve"]], key=lambda p: p["min_score"])
    uncut, highest = curve[0]["precision"], max(point["precision"] for point in curve)
    return _choices(
        [0.0, *[value for value in _PRECISIONS if uncut < value <= highest][:_PRECISIONS_SHOWN]],
        limits["min_precision"],
        lambda value: next(point for point in curve if point["precision"] >= value),
    )


def _choices(
    values: Iterable[float], current: float, choose: Callable[[float], Figures]
) -> list[Choice]:
    """One for each point that a value leads to, under the current value or else the lowest."""
    rows: dict[int, Choice] = {}
    for value in [current, *sorted(values)]:
        point = choose(value)
        rows.setdefault(id(point), Choice(value, point, value == current))
    return sorted(rows.values(), key=lambda row: row.value)


def _best(trials: Iterable[Figures]) -> Figures:
    return max(trials, key=lambda trial: (trial["f1"], -trial["lookup_rate"], -trial["blend"]))


def _rounded_up(value: float, digits: int) -> float:
    return math.ceil(value * 10**digits) / 10.0**digits
