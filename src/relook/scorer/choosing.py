"""Which of the ways to predict that were tried on dev becomes the model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from relook.document import Document
from relook.errors import warn
from relook.metrics import entity_items, share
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
    # The numbers of the dev texts that it reads.
    handed_on: frozenset[int] = frozenset()
    # The F1 that a student is likely to lose on the other texts.
    risk: float = 0.0

    @property
    def cautious_f1(self) -> float:
        return self.f1 - self.risk

    def figures(self) -> dict[str, float]:
        names = ("threshold", "blend", "f1", "lookup_rate", "cost", "by_base", "risk")
        return {name: float(getattr(self, name)) for name in names}


def best_trial(trials: Sequence[Trial], max_lookup_rate: float) -> Trial:
    """The highest F1 within the budget. A tie goes to the cheaper, so what adds nothing loses."""
    affordable = (trial for trial in trials if trial.lookup_rate <= max_lookup_rate)
    return max(affordable, key=lambda trial: (trial.f1, -trial.lookup_rate, -trial.blend))


def with_risks(trials: Sequence[Trial], *, student: Trial, base: Trial) -> list[Trial]:
    """Each risks the student's whole loss, times the share of its differences that it keeps.

    Which model is right about so few entities is mostly luck, so dev F1 alone may not show it.
    """
    pairs = zip(student.predicted, base.predicted, strict=True)
    differences = [len(entity_items(own) ^ entity_items(taught)) for own, taught in pairs]
    loss, total = max(base.f1 - student.f1, 0), sum(differences)
    kept = (total - sum(differences[n] for n in trial.handed_on) for trial in trials)
    return [replace(t, risk=loss * share(k, total)) for t, k in zip(trials, kept, strict=True)]


def cheapest_trial(trials: Sequence[Trial], max_lookup_rate: float, *, wanted_f1: float) -> Trial:
    """The best of those that read the least and reach the F1 despite their risk, or else of all.

    Trials that read the same are judged by their median, since one of many passes by luck.
    """
    affordable = [trial for trial in trials if trial.lookup_rate <= max_lookup_rate]
    alike = defaultdict[float, list[Trial]](list)
    for trial in affordable:
        alike[trial.cost].append(trial)
    for cost in sorted(alike):
        if median(trial.cautious_f1 for trial in alike[cost]) >= wanted_f1:
            return best_trial(alike[cost], max_lookup_rate)
    best = max(affordable, key=lambda trial: (trial.cautious_f1, -trial.cost))
    if best.cautious_f1 < wanted_f1:
        warn(
            f"the fast profile does not safely reach a dev F1 of {100 * wanted_f1:.1f}. Add "
            "data.unlabelled, or raise fast.layers, fast.epochs or tune.max_lookup_rate."
        )
    return best
