"""Whether one way to predict beats another by more than the choice of texts explains."""

from collections.abc import Callable, Sequence

import numpy as np

from relook.arrays import Ints
from relook.document import Document
from relook.metrics import Item, entity_items

_RESAMPLES = 2000


def paired_gain(
    gold: Sequence[Document],
    ours: Sequence[Document],
    theirs: Sequence[Document],
    items: Callable[[Document], set[Item]] = entity_items,
) -> dict[str, float]:
    """Our F1 less theirs, and its 95% bootstrap interval. Both sides get the same resample.

    Only texts are resampled, so the interval leaves out the luck of training.
    """
    truths = list(map(items, gold))
    pairs = [list(zip(truths, map(items, side), strict=True)) for side in (ours, theirs)]
    # [2, texts]: the two parts of F1's fraction.
    above = np.array([[2 * len(t & p) for t, p in side] for side in pairs], float)
    below = np.array([[len(t) + len(p) for t, p in side] for side in pairs], float)

    def gain(texts: Ints) -> float:
        times = np.bincount(texts, minlength=len(gold)).astype(float)
        our_f1, their_f1 = above @ times / np.maximum(below @ times, 1)
        return float(our_f1 - their_f1)

    chance = np.random.default_rng(0)
    gains = [gain(chance.integers(len(gold), size=len(gold))) for _ in range(_RESAMPLES)]
    low, high = np.percentile(gains, [2.5, 97.5]).tolist()
    return {"f1": gain(np.arange(len(gold))), "low": low, "high": high}
