"""Which of the ways to predict that were tried on dev becomes the model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from relook.document import Document
from relook.errors import warn
from relook.scorer.weights import Scorer


@dataclass(frozen=True)
class Trial:
    """One way to predict, and how it did on dev. A blend of 0 leaves out the second encoder."""

    threshold: float
    blend: float
    f1: float
    lookup_rate: float
    scorer: Scorer
    predicted: list[Document]
    # Pieces that the second encoder reads, for each piece of text.
    cost: float = 0.0
    # Whether that encoder is the base model's, in place of the fusion model's.
    by_base: bool = False

    def figures(self) -> dict[str, float]:
        names = ("threshold", "blend", "f1", "lookup_rate", "cost", "by_base")
        return {name: float(getattr(self, name)) for name in names}


def best_trial(trials: Sequence[Trial], max_lookup_rate: float) -> Trial:
    """The highest F1 within the budget. A tie goes to the cheaper, so what adds nothing loses."""
    affordable = (trial for trial in trials if trial.lookup_rate <= max_lookup_rate)
    return max(affordable, key=lambda trial: (trial.f1, -trial.lookup_rate, -trial.blend))


def cheapest_trial(trials: Sequence[Trial], max_lookup_rate: float, *, wanted_f1: float) -> Trial:
    """The best of those that read the least and still reach the F1. If none do, the best of all.

    Trials that read the same are judged by their median, since one of many passes by luck.
    """
    alike = defaultdict[float, list[Trial]](list)
    for trial in trials:
        if trial.lookup_rate <= max_lookup_rate:
            alike[trial.cost].append(trial)
    for cost in sorted(alike):
        if median(trial.f1 for trial in alike[cost]) >= wanted_f1:
            return best_trial(alike[cost], max_lookup_rate)
    best = best_trial(trials, max_lookup_rate)
    if best.f1 < wanted_f1:
        warn(
            f"the fast profile does not reach a dev F1 of {100 * wanted_f1:.1f}. Add "
            "data.unlabelled, or raise fast.layers, fast.epochs or tune.max_lookup_rate."
        )
    return best
