"""Which of the ways to predict that were tried on dev becomes the model."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """The one that reads the least and still reaches the F1. If none does, the best."""
    enough = [t for t in trials if t.f1 >= wanted_f1 and t.lookup_rate <= max_lookup_rate]
    if not enough:
        warn(
            f"the fast profile does not reach a dev F1 of {100 * wanted_f1:.1f}. Add "
            "data.unlabelled, or raise fast.layers, fast.epochs or tune.max_lookup_rate."
        )
        return best_trial(trials, max_lookup_rate)
    least = min(trial.cost for trial in enough)
    return best_trial([trial for trial in enough if trial.cost == least], max_lookup_rate)
