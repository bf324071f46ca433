"""Viterbi and the forward-backward sums, for many texts at once.

A CPU computes them with numpy, and a GPU with torch: only what both spell alike is used.
"""

from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relook.models.tags import TagSet

Scores = NDArray[np.floating]

# Keeps one step of the forward pass from underflowing when only illegal tags are likely.
_LOWEST_LOG_PROBABILITY = -100.0


class Paths(NamedTuple):
    """One text's best tags, and its weights, each [units, tags].

    The weights are rescaled at each unit so that forward * backward is a tag's marginal.
    """

    best: NDArray[np.integer]
    forward: Scores
    backward: Scores
    steps: Scores


def find_paths(texts: Sequence[Scores], tags: TagSet, gpu: str | None = None) -> list[Paths]:
    """Each text is its log-probabilities, [units, tags]. `gpu` names a torch device."""
    lengths = np.array([len(text) for text in texts], int)
    # All first units lie together, then all second ones. Longer texts come first in each block.
    ranks = np.argsort(np.argsort(-lengths, kind="stable"))
    counts = len(texts) - np.bincount(lengths).cumsum()[:-1]
    edges = np.concatenate([[0], counts.cumsum()])
    places = [edges[:length] + rank for length, rank in zip(lengths, ranks, strict=True)]
    scores = np.empty((edges[-1], len(tags)))
    for place, text in zip(places, texts, strict=True):
        scores[place] = text
    # Once no text may end within an entity, its last unit needs no care.
    last = [place[-1] for place in places if len(place)]
    steps = np.exp(np.maximum(scores, _LOWEST_LOG_PROBABILITY))
    scores[np.ix_(last, ~tags.can_end)], steps[np.ix_(last, ~tags.can_end)] = -np.inf, 0

    solver = _Solver(tags, edges.tolist(), gpu)
    found = [solver.viterbi(solver.put(scores)), *solver.sums(solver.put(steps))]
    arrays = [array.cpu().numpy() if gpu else array for array in found]
    return [Paths(*(array[place] for array in arrays)) for place in places]


class _Solver:
    def __init__(self, tags: TagSet, edges: list[int], gpu: str | None) -> None:
        self._tags, self._gpu = tags, gpu
        self._library: Any = import_module("torch") if gpu else np
        self._blocks = [slice(*pair) for pair in pairwise(edges)]
        self._texts = edges[1] if self._blocks else 0

    def put(self, array: NDArray[Any]) -> Any:
        return self._library.tensor(array, device=self._gpu) if self._gpu else array

    def viterbi(self, scores: Any) -> Any:
        """A tag follows the best tag that ends an entity or, within one, its label's B or I."""
        tags, where = self._tags, self._library.where
        can_start, begins, insides = map(self.put, (tags.can_start, *tags.begin_and_inside()))
        unless_open = self.put(np.where(tags.can_end, 0, -np.inf))
        each_text = self.put(np.arange(self._texts))[:, None]
        came_from = self.put(np.zeros(scores.shape, np.int32))
        totals = scores[: self._texts]
        totals += self.put(np.where(tags.can_start, 0, -np.inf))
        for block in self._blocks[1:]:
            count = block.stop - block.start
            before = totals[:count]
            within = where(before[:, insides] > before[:, begins], insides, begins)
            chosen = where(can_start, (before + unless_open).argmax(1)[:, None], within)
            came_from[block] = chosen
            totals[:count] = before[each_text[:count], chosen] + scores[block]
        best, state = self.put(np.zeros(len(scores), np.int64)), totals.argmax(1)
        for block in reversed(self._blocks):
            count = block.stop - block.start
            best[block] = state[:count]
            state[:count] = came_from[block][each_text[:count, 0], state[:count]]
        return best

    def sums(self, steps: Any) -> tuple[Any, Any, Any]:
        follows = self.put(self._tags.can_follow.astype(float))
        forward, backward = self._library.ones_like(steps), self._library.ones_like(steps)
        arriving = self.put(self._tags.can_start.astype(float))[None]
        for block in self._blocks:
            reached = arriving[: block.stop - block.start] * steps[block]
            total = reached.sum(1)[:, None]
            steps[block] /= total
            forward[block] = reached / total
            arriving = forward[block] @ follows
        for later, block in pairwise(reversed(self._blocks)):
            leaving = (steps[later] * backward[later]) @ follows.T
            backward[block][: len(leaving)] = leaving
        return forward, backward, steps
