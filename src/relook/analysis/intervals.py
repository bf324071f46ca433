"""Whether one way to predict beats another by more than the choice of texts explains."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from relook.document import Document
from relook.metrics import Item, entity_items

# The predictions for the same texts, once for each seed.
Runs = Sequence[Sequence[Document]]

_RESAMPLES = 2000


def paired_gain(
    gold: Sequence[Document],
    ours: Runs,
    theirs: Runs,
    *,
    items: Callable[[Document], set[Item]] = entity_items,
) -> dict[str, float]:
    """The gain in mean F1, and its 95% bootstrap interval. Both sides get the same resample.

    Only texts are resampled, so the interval leaves out the luck of training.
    """
    truths = list(map(items, gold))
    pairs = [list(zip(truths, map(items, run), strict=True)) for run in (*ours, *theirs)]
    # [runs, texts]: the two parts of F1's fraction.
    above = np.array([[2 * len(t & p) for t, p in run] for run in pairs], float)
    below = np.array([[len(t) + len(p) for t, p in run] for run in pairs], float)

    def gain(texts: NDArray[np.integer]) -> float:
        times = np.bincount(texts, minlength=len(gold)).astype(float)
        f1 = above @ times / np.maximum(below @ times, 1)
        return float(f1[: len(ours)].mean() - f1[len(ours) :].mean())

    chance = np.random.default_rng(0)
    gains = [gain(chance.integers(len(gold), size=len(gold))) for _ in range(_RESAMPLES)]
    low, high = np.percentile(gains, [2.5, 97.5]).tolist()
    return {"gain": gain(np.arange(len(gold))), "low": low, "high": high}
