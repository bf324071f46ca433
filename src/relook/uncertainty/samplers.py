"""Rival readings of a text. Each has a weight from 0 to 1, so one threshold serves all samplers."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from relook.models.alignment import Outcome
from relook.models.lattice import Lattice
from relook.models.tags import OUTSIDE, Span

LOWEST_THRESHOLD = 0.01
# A few whole paths would say little about a long text, so it is sampled a stretch at a time.
_STRETCH_UNITS = 256


@dataclass(frozen=True)
class Candidate:
    """A reading, given by how it differs from the provisional one. It may not differ at all."""

    removed: frozenset[Span]
    added: frozenset[Span]
    weight: float


def surviving(candidates: Sequence[Candidate], threshold: float) -> list[Candidate]:
    """The distinct candidates that differ from the provisional result and weigh enough."""
    return [c for c in dict.fromkeys(candidates) if (c.removed or c.added) and c.weight > threshold]


def sample_marginals(outcome: Outcome) -> list[Candidate]:
    """One candidate a span: a predicted span taken away, or another span put in."""
    candidates = [
        Candidate(frozenset([span]), frozenset(), 1 - outcome.probability(span))
        for span in outcome.best
    ]
    predicted = set(outcome.best)
    for span, probability in outcome.likely_spans(LOWEST_THRESHOLD).items():
        if span not in predicted:
            displaced = frozenset(outcome.displaced(span))
            candidates.append(Candidate(displaced, frozenset([span]), probability))
    return candidates


def sample_top_k(lattice: Lattice, k: int) -> list[Candidate]:
    """The k best paths, each weighted by its probability over the best path's."""
    candidates = []
    for stretch in _stretches(lattice):
        paths = _part(lattice, stretch).k_best(k)
        best_score, best = paths[0]
        candidates += [
            _difference(best, spans, stretch, math.exp(score - best_score))
            for score, spans in paths
        ]
    return candidates


def sample_passes(lattice: Lattice, passes: Sequence[Lattice]) -> list[Candidate]:
    """The best path of each dropout pass, weighted by the share of passes that gave it."""
    candidates = []
    for stretch in _stretches(lattice):
        best = _part(lattice, stretch).best
        readings = [tuple(_part(noisy, stretch).best) for noisy in passes]
        votes = Counter(readings)
        candidates += [_difference(best, r, stretch, votes[r] / len(passes)) for r in readings]
    return candidates


def _difference(
    best: Sequence[Span], rival: Sequence[Span], stretch: slice, weight: float
) -> Candidate:
    ours, theirs = (
        frozenset(Span(s.start + stretch.start, s.end + stretch.start, s.label) for s in spans)
        for spans in (best, rival)
    )
    return Candidate(ours - theirs, theirs - ours, weight)


def _part(lattice: Lattice, stretch: slice) -> Lattice:
    return Lattice(lattice.scores[stretch], lattice.tags)


def _stretches(lattice: Lattice) -> Iterator[slice]:
    """Cuts fall where the tagger is surest that there is no entity, and never inside one."""
    emptiness = lattice.scores[:, OUTSIDE].copy()
    for span in lattice.best:
        emptiness[span.start + 1 : span.end] = -np.inf
    start = 0
    for limit in range(_STRETCH_UNITS, len(emptiness), _STRETCH_UNITS):
        earliest = limit - _STRETCH_UNITS // 4
        cut = earliest + int(emptiness[earliest:limit].argmax())
        if np.isfinite(emptiness[cut]):
            yield slice(start, cut)
            start = cut
    if start < len(emptiness):
        yield slice(start, len(emptiness))
