"""Whether one way to predict beats another by more than the choice of texts explains."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
from numpy.typing import NDArray

from relook.document import Document
from relook.metrics import entity_counts

# The predictions for the same texts, once for each seed.
Runs = Sequence[Sequence[Document]]

_RESAMPLES = 2000


def paired_gain(gold: Sequence[Document], ours: Runs, theirs: Runs) -> dict[str, float]:
    """The gain in mean F1, and its 95% bootstrap interval. Both sides get the same resample.

    Only texts are resampled, so the interval leaves out the luck of training.
    """
    our_counts, their_counts = _counts(gold, ours), _counts(gold, theirs)

    def gain(texts: NDArray[np.integer]) -> float:
        return _mean_f1(our_counts[:, texts]) - _mean_f1(their_counts[:, texts])

    chance = np.random.default_rng(0)
    gains = [gain(chance.integers(len(gold), size=len(gold))) for _ in range(_RESAMPLES)]
    low, high = np.percentile(gains, [2.5, 97.5]).tolist()
    return {"gain": gain(np.arange(len(gold))), "low": low, "high": high}


def _counts(gold: Sequence[Document], runs: Runs) -> NDArray[np.integer]:
    """[runs, texts, (correct, predicted, gold)]"""
    pairs = (zip(gold, run, strict=True) for run in runs)
    return np.array([[astuple(entity_counts([g], [p])) for g, p in run] for run in pairs])


def _mean_f1(counts: NDArray[np.integer]) -> float:
    correct, predicted, gold = counts.sum(1).T
    return float(np.mean(2 * correct / np.maximum(predicted + gold, 1)))
