"""Viterbi, k-best and marginals against enumeration of every path."""

import itertools
import math
import re
from collections import Counter

import numpy as np
import pytest
from support import needs_cuda

from relook.models.lattice import Lattice
from relook.models.tags import Span, TagSet

TAGS = TagSet(["x", "y"])
NAMES = ["O-", "Bx", "Ix", "Ex", "Sx", "By", "Iy", "Ey", "Sy"]
ENTITY = r"S(.)|B(.)(?:I\2)*E\2"


def every_legal_path(scores):
    """(score, spans), best first. Legality is a regular expression, not the code under test."""
    paths = []
    for path in itertools.product(range(len(NAMES)), repeat=len(scores)):
        spelt = "".join(NAMES[tag] for tag in path)
        if re.fullmatch(f"(?:O-|{ENTITY})*", spelt):
            spans = [
                Span(m.start() // 2, m.end() // 2, m[0][1]) for m in re.finditer(ENTITY, spelt)
            ]
            paths.append((sum(scores[n, tag] for n, tag in enumerate(path)), spans))
    return sorted(paths, reverse=True)


def exact_marginals(paths):
    total = sum(math.exp(score) for score, _ in paths)
    exact = Counter()
    for score, spans in paths:
        exact.update({span: math.exp(score) / total for span in spans})
    return dict(exact)


@pytest.fixture(scope="module", params=itertools.product([1, 2, 3, 4, 5], [0, 1]), ids=str)
def case(request):
    length, seed = request.param
    scores = np.log(np.random.default_rng(seed).dirichlet(np.full(len(NAMES), 0.6), size=length))
    return Lattice(scores, TAGS), every_legal_path(scores)


def test_viterbi(case):
    lattice, paths = case
    assert lattice.best == paths[0][1]


@pytest.mark.parametrize("k", [2, 4, 30])
def test_k_best(case, k):
    lattice, paths = case
    found = lattice.k_best(k)
    assert [spans for _, spans in found] == [spans for _, spans in paths[:k]]
    assert [score for score, _ in found] == pytest.approx([score for score, _ in paths[:k]])


@pytest.mark.parametrize("floor", [0.0, 0.01, 0.2])
def test_marginals(case, floor):
    lattice, paths = case
    exact = exact_marginals(paths)
    assert lattice.likely_spans(floor) == pytest.approx(
        {s: p for s, p in exact.items() if p > floor}
    )
    assert {span: lattice.probability(span) for span in exact} == pytest.approx(exact)


def test_an_empty_text_has_one_empty_path():
    lattice = Lattice(np.zeros((0, len(TAGS))), TAGS)
    assert (lattice.k_best(4), lattice.likely_spans(0.01)) == ([(0.0, [])], {})


def test_marginals_survive_a_long_text_in_which_only_illegal_tags_are_likely():
    scores = np.full((3000, len(TAGS)), -900.0, dtype=np.float32)
    scores[:, NAMES.index("Ex")] = 0
    lattice = Lattice(scores, TAGS)
    assert lattice.best
    assert all(0 < lattice.probability(span) <= 1 for span in lattice.best)


@pytest.mark.parametrize("device", [None, "cpu", pytest.param("cuda", marks=needs_cuda)])
def test_texts_decoded_together_with_numpy_or_torch_agree_with_enumeration(device):
    rng = np.random.default_rng(0)
    texts = [np.log(rng.dirichlet(np.full(len(NAMES), 0.6), size=n)) for n in (2, 0, 4, 1, 3, 4, 1)]
    lattices = [Lattice(scores.copy(), TAGS) for scores in texts]
    Lattice.decode_together(lattices, device)
    for scores, lattice in zip(texts, lattices, strict=True):
        paths = every_legal_path(scores)
        assert lattice.best == paths[0][1]
        assert lattice.likely_spans(0) == pytest.approx(exact_marginals(paths))
        assert (lattice.scores == scores).all()
