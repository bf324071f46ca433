"""Every legal tag path through a text, each weighted by the product of its tags' probabilities."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from relook.models.paths import Paths, Scores, find_paths
from relook.models.tags import BEGIN, END, INSIDE, SINGLE, Span, TagSet


class Lattice:
    def __init__(self, scores: Scores, tags: TagSet) -> None:
        """`scores` are log-probabilities, [units, tags]."""
        self.scores = scores
        self.tags = tags

    def rescored(self, scores: Scores) -> Self:
        return type(self)(scores, self.tags)

    @staticmethod
    def mean(passes: Sequence[Scores]) -> Scores:
        """The scores of the mean distribution."""
        return np.logaddexp.reduce(passes) - np.log(len(passes))

    @staticmethod
    def decode_together(lattices: Sequence["Lattice"], gpu: str | None = None) -> None:
        """Far quicker than to leave each until it is asked for its spans."""
        if waiting := [lattice for lattice in lattices if "_paths" not in vars(lattice)]:
            found = find_paths([lattice.scores for lattice in waiting], waiting[0].tags, gpu)
            for lattice, paths in zip(waiting, found, strict=True):
                lattice._paths = paths

    def displaced(self, span: Span) -> set[Span]:
        """The best spans that cannot stand beside this one."""
        first = bisect_right(self.best, span.start, key=attrgetter("end"))
        return set(self.best[first : bisect_left(self.best, span.end, key=attrgetter("start"))])

    @cached_property
    def best(self) -> list[Span]:
        """The spans of the best legal path (Viterbi)."""
        return self.tags.decode(self._paths.best.tolist())

    def k_best(self, k: int) -> list[tuple[float, list[Span]]]:
        """Up to k legal paths with their scores, best first."""
        length, size = self.scores.shape
        if length == 0:
            return [(0.0, [])]
        # A state is a tag and a rank among the k best paths that reach it: tag * k + rank.
        moves = np.repeat(np.where(self.tags.can_follow.T, 0.0, -np.inf), k, axis=1)
        totals = np.full((size, k), -np.inf)
        totals[self.tags.can_start, 0] = self.scores[0, self.tags.can_start]
        came_from = np.zeros((length, size * k), dtype=np.min_scalar_type(size * k))
        each_tag = np.arange(size)[:, None]
        for position in range(1, length):
            arrivals = moves + totals.ravel()
            chosen = np.argsort(-arrivals, axis=1, kind="stable")[:, :k]
            came_from[position] = chosen.ravel()
            totals = arrivals[each_tag, chosen] + self.scores[position, :, None]
        finals = np.where(self.tags.can_end[:, None], totals, -np.inf).ravel()
        paths = []
        for last in np.argsort(-finals, kind="stable")[:k]:
            if finals[last] == -np.inf:
                break
            states = [int(last)]
            for position in range(length - 1, 0, -1):
                states.append(int(came_from[position, states[-1]]))
            paths.append((float(finals[last]), self.tags.decode([s // k for s in states[::-1]])))
        return paths

    def probability(self, span: Span) -> float:
        """The share of all legal paths' weight that holds exactly this span."""
        _, forward, backward, steps = self._paths
        path = self.tags.spell(span)
        inner = steps[np.arange(span.start + 1, span.end), path[1:]].prod()
        return min(
            float(forward[span.start, path[0]] * inner * backward[span.end - 1, path[-1]]), 1.0
        )

    def likely_spans(self, floor: float) -> dict[Span, float]:
        """Every span whose probability is over `floor`."""
        _, forward, backward, steps = self._paths
        marginals = (forward * backward)[:, 1:].reshape(len(steps), len(self.tags.labels), 4)
        found = {}
        for start, number in np.argwhere(marginals[..., SINGLE] > floor).tolist():
            span = Span(start, start + 1, self.tags.labels[number])
            found[span] = float(marginals[start, number, SINGLE])
        for start, number in np.argwhere(marginals[..., BEGIN] > floor).tolist():
            label = self.tags.labels[number]
            begin, inside, end = (self.tags.tag(label, part) for part in (BEGIN, INSIDE, END))
            weight = forward[start, begin]
            for last in range(start + 1, len(steps)):
                closed = weight * steps[last, end] * backward[last, end]
                if closed > floor:
                    found[Span(start, last + 1, label)] = float(closed)
                weight *= steps[last, inside]
                if weight * backward[last, inside] <= floor:
                    break  # All longer spans together are under the floor.
        return found

    @cached_property
    def _paths(self) -> Paths:
        return find_paths([self.scores], self.tags)[0]
