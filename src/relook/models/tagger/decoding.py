"""Viterbi and the forward-backward sums over legal BIOES paths, for a whole batch at once.

A path weighs the product of its tags' probabilities; there are no learnt transitions. So between
two tokens a path is only either closed, or open within an entity of some label.
"""

from itertools import pairwise

import numpy as np

from relook.arrays import Floats, Ints, offsets_of, ranges
from relook.models.spans import FLOOR, SpanTable
from relook.models.tags import BEGIN, END, INSIDE, OUTSIDE, SINGLE

# Sweeps take a step a token, so texts are cut into stretches that are swept side by side. A cut
# needs two tokens on each side that are this surely O, and drops paths of about this weight.
_SURELY_OUTSIDE, _NEGLIGIBLE = 1e-2, 1e-5


class Lattice:
    def __init__(self, scores: Floats, text_offset: Ints) -> None:
        """`scores` are log-probabilities, [tokens, tags]."""
        self.scores = scores
        self._begin, self._inside, self._end, self._single = (
            scores[:, 1 + part :: 4] for part in (BEGIN, INSIDE, END, SINGLE)
        )
        self._edges = edges = np.union1d(text_offset, _cuts(scores[:, OUTSIDE]))
        self._stretch = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        alone = [scores[:, OUTSIDE], *self._single.T]
        self._peak = peak = np.maximum.reduce(alone)
        summed = peak + np.log(sum(np.exp(one - peak, dtype=float) for one in alone))
        self._before, whole = self._sweep(np.logaddexp, summed)[::2]
        self._after, self._open_after, _ = self._sweep(np.logaddexp, summed, backwards=True)
        self._before -= whole[self._stretch]
        self._inside_sums = self._inside.cumsum(0, float)

    def probability(self, spans: SpanTable) -> Floats:
        """The share of all legal paths' weight that holds exactly each span."""
        start, last, label = spans.start, spans.end - 1, spans.label
        within = self._inside_sums[last - 1, label] - self._inside_sums[start, label]
        several = self._begin[start, label] + within + self._end[last, label]
        own = np.where(start == last, self._single[start, label], several)
        is_uncut = self._stretch[start] == self._stretch[last]
        weight = np.where(is_uncut, self._before[start] + own + self._after[last], -np.inf)
        return np.exp(np.minimum(weight, 0))

    def spans(self, floor: float = FLOOR) -> SpanTable:
        best = self._viterbi()
        table = SpanTable.of(*np.concatenate([best, *self._likely(np.log(floor))], 1))
        p, is_best = self.probability(table), table.among(SpanTable.of(*best))
        return SpanTable(table.start, table.end, table.label, p, p, is_best, is_best, p)

    def _likely(self, floor: float) -> list[Ints]:
        """Spans grow a token at a time, while all longer ones together are over the floor."""
        start, label = np.nonzero(self._single > (floor - self._before - self._after)[:, None])
        found = [np.stack([start, start + 1, label])]
        opened = self._before[:, None] + self._begin
        start, label = np.nonzero(opened + self._open_after > floor)
        last, weight = start + 1, opened[start, label]
        while len(start):
            closes = weight + self._end[last, label] + self._after[last] > floor
            found.append(np.stack([start, last + 1, label])[:, closes])
            weight = weight + self._inside[last, label]
            grows = weight + self._open_after[last, label] > floor
            start, label, last, weight = start[grows], label[grows], last[grows] + 1, weight[grows]
        return found

    def _viterbi(self) -> Ints:
        """[(start, end, label), spans] of the best path, followed back from each stretch's end."""
        closed, opened, _ = self._sweep(np.maximum, self._peak)
        each = np.arange(len(closed))
        # For each token: the best entity that would end there, and where that one starts.
        several, single = opened + self._end, closed[:, None] + self._single
        label = np.maximum(several, single).argmax(1)
        several, single = several[each, label], single[each, label]
        ends = np.maximum(several, single) > closed + self.scores[:, OUTSIDE]
        begins = closed[:, None] + self._begin >= opened + self._inside
        begun = np.maximum.accumulate(np.where(begins, each[:, None], 0))
        start = np.where(single > several, each, begun[each - 1, label])
        latest_end = np.maximum.accumulate(np.append(-1, np.where(ends, each, -1)))
        found, first, before = [np.zeros((3, 0), np.int64)], self._edges[:-1], self._edges[1:]
        while (within := latest_end[before] >= first).any():
            first, last = first[within], latest_end[before[within]]
            before = start[last]
            found.append(np.stack([before, last + 1, label[last]]))
        return np.concatenate(found, 1)

    def _sweep(
        self, join: np.ufunc, alone: Floats, *, backwards: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The log-weight of the paths that come to each token closed, [tokens], or open,
        [tokens, labels], and that of each whole stretch. `alone` joins a token's O and S tags.
        """
        opening, closing = (self._end, self._begin) if backwards else (self._begin, self._end)
        lengths = np.diff(self._edges)
        order = np.argsort(-lengths, kind="stable")
        # Each stretch's first token, then each one's second, and so on. Longer ones lead.
        counts = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        steps, rank = np.repeat(np.arange(len(counts)), counts), ranges(counts * 0, counts)
        origin = (self._edges[1:] - 1 if backwards else self._edges[:-1])[order]
        at = origin[rank] + (-steps if backwards else steps)

        opening, closing, inside, alone = opening[at], closing[at], self._inside[at], alone[at]
        closed, opened = np.zeros(len(at)), np.full(opening.shape, -np.inf)
        whole, open_now = alone[: len(order)].astype(float), opening[: len(order)].astype(float)
        for first, last in pairwise(offsets_of(counts)[1:].tolist()):
            now, count = slice(first, last), last - first
            closed[now], opened[now] = was_closed, was_open = whole[:count], open_now[:count]
            ended = join.reduce(was_open + closing[now], 1)
            open_now = join(was_closed[:, None] + opening[now], was_open + inside[now])
            join(was_closed + alone[now], ended, out=was_closed)
        closed[at], opened[at] = closed.copy(), opened.copy()
        return closed, opened, whole[np.argsort(order)]


def _cuts(outside: Floats) -> Ints:
    """Tokens that no entity reaches from the one before, by their log-probability of O."""
    doubt = -np.expm1(outside.astype(float))
    sure = doubt < _SURELY_OUTSIDE
    around = sure[:-3] & sure[1:-2] & sure[2:-1] & sure[3:]
    return 2 + np.flatnonzero(around & (doubt[1:-2] * doubt[2:-1] < _NEGLIGIBLE))
