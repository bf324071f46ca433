"""TURNER's own samplers, for the tagger: the k best paths, and passes with dropout on."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from relook.arrays import Floats, covered
from relook.inference.uncertainty import Samples
from relook.models.model import Model
from relook.models.passes import one_pass
from relook.models.spans import Decoding, SpanTable
from relook.models.tagger.decoding import Lattice
from relook.models.tags import BEGIN, END, OUTSIDE, SINGLE
from relook.tokenization import TokenBatch

# A few whole paths would say little about a long text, so it is sampled a stretch at a time.
_STRETCH_TOKENS = 256

# A path's spans, each (start, end, label).
Path = frozenset[tuple[int, int, int]]


def sample_top_k(tokens: TokenBatch, first: Decoding, spans: SpanTable, k: int) -> Samples:
    """The k best paths, each weighted by its probability over the best path's."""
    drawn = []
    for start, end in pairwise(_stretch_edges(tokens, first, spans)):
        paths = k_best(first.scores[start:end], k, start)
        drawn += [(paths[0][1] ^ path, math.exp(score - paths[0][0])) for score, path in paths]
    return _samples(drawn, first, spans)


def sample_dropout(
    model: Model, tokens: TokenBatch, first: Decoding, spans: SpanTable, count: int
) -> Samples:
    """The best path of each dropout pass, weighted by the share of passes that gave it."""
    edges = np.array(_stretch_edges(tokens, first, spans))

    def best_paths(scores: Floats) -> Iterator[Path]:
        found = Lattice(scores, edges).spans(1.0)
        rows = list(zip(*(c.tolist() for c in (found.start, found.end, found.label)), strict=True))
        return (frozenset(rows[a:b]) for a, b in pairwise(found.start.searchsorted(edges)))

    drawn = []
    passes = map(best_paths, _dropout_passes(model, tokens, count))
    for best, *paths in zip(best_paths(first.scores), *passes, strict=True):
        votes = Counter(paths)  # Passes that agree count once.
        drawn += [(best ^ path, votes.pop(path, 0) / count) for path in paths]
    return _samples(drawn, first, spans)


def k_best(scores: Floats, k: int, shift: int = 0) -> list[tuple[float, Path]]:
    """Up to k legal paths through [tokens, tags] with their scores, best first."""
    length, size = scores.shape
    owner, part = np.divmod(np.arange(size) - 1, 4)
    can_start = (owner < 0) | (part == BEGIN) | (part == SINGLE)
    can_end = (owner < 0) | (part == END) | (part == SINGLE)
    continues = np.outer(~can_start, ~can_end) & (owner[:, None] == owner)
    # A state is a tag and a rank among the k best paths that reach it: tag * k + rank.
    moves = np.where(np.outer(can_start, can_end) | continues, 0.0, -np.inf).repeat(k, axis=1)
    totals = np.full((size, k), -np.inf)
    totals[can_start, 0] = scores[0, can_start]
    came_from = np.zeros((length, size * k), dtype=np.min_scalar_type(size * k))
    for position in range(1, length):
        arrivals = moves + totals.ravel()
        chosen = np.argsort(-arrivals, axis=1, kind="stable")[:, :k]
        came_from[position] = chosen.ravel()
        totals = np.take_along_axis(arrivals, chosen, 1) + scores[position, :, None]
    finals = np.where(can_end[:, None], totals, -np.inf).ravel()
    paths = []
    for last in np.argsort(-finals, kind="stable")[: min(k, np.isfinite(finals).sum())]:
        states = [int(last)]
        for position in range(length - 1, 0, -1):
            states.append(int(came_from[position, states[-1]]))
        tags = np.array(states[::-1]) // k
        start, end = (
            np.flatnonzero(edge[tags] & (tags != OUTSIDE)) for edge in (can_start, can_end)
        )
        columns = (start + shift).tolist(), (end + shift + 1).tolist(), owner[tags[start]].tolist()
        paths.append((float(finals[last]), frozenset(zip(*columns, strict=True))))
    return paths


def _samples(drawn: Iterable[tuple[Path, float]], first: Decoding, spans: SpanTable) -> Samples:
    """Each is given by its difference from the first look. With none, it weighs nothing."""
    differences = list(drawn)
    rows = [(*span, n) for n, (path, _) in enumerate(differences) for span in path]
    start, end, label, of = np.array(rows, np.int64).reshape(-1, 4).T
    unset = np.zeros(len(of))
    table = SpanTable(start, end, label, unset, unset, unset > 0, unset > 0, unset)
    p, predicted = first.probability(table), table.among(spans[spans.first])
    table = replace(table, p_first=p, p_second=p, first=predicted, best=predicted, score=p)
    return Samples(np.array([weight * bool(path) for path, weight in differences]), of, table)


def _stretch_edges(tokens: TokenBatch, first: Decoding, spans: SpanTable) -> list[int]:
    """Cuts fall where the tagger is surest that there is no entity, and never inside one."""
    best = spans[spans.first]
    inside = covered(best.start + 1, best.end, len(tokens))
    emptiness = np.where(inside, -np.inf, first.scores[:, OUTSIDE])
    edges = set(tokens.text_offset.tolist())
    for start, end in pairwise(sorted(edges)):
        for limit in range(start + _STRETCH_TOKENS, end, _STRETCH_TOKENS):
            earliest = limit - _STRETCH_TOKENS // 4
            cut = earliest + int(emptiness[earliest:limit].argmax())
            if not inside[cut]:
                edges.add(cut)
    return sorted(edges)


def _dropout_passes(model: Model, tokens: TokenBatch, count: int) -> Floats:
    """Each window is seeded and run alone, so that no other text changes its dropout masks."""
    import torch

    scores = np.empty((count, len(tokens), *model.score_shape), np.float32)
    windows = model.windows(tokens)
    rows = model.rows(tokens, windows[:, 0], windows[:, 1])
    for row, (start, _, core_start, core_end) in zip(rows, windows.tolist(), strict=True):
        with one_pass(), torch.random.fork_rng():  # No other thread may meet the dropout.
            torch.manual_seed(0)
            model.network.train()
            try:
                passes = np.stack(model.score([row] * count))
            finally:
                model.network.eval()
        scores[:, core_start:core_end] = passes[:, core_start - start : core_end - start]
    return scores
