"""Viterbi, k-best and marginals against enumeration of every path."""

import itertools
import math
import re
from collections import Counter

import numpy as np
import pytest

from relook.arrays import offsets_of
from relook.inference.samplers import k_best
from relook.models.spans import SpanTable
from relook.models.tagger.decoding import Lattice

NAMES = ["O-", "Bx", "Ix", "Ex", "Sx", "By", "Iy", "Ey", "Sy"]
ENTITY = r"S(.)|B(.)(?:I\2)*E\2"


def decoded(*texts):
    return Lattice(np.concatenate(texts), offsets_of(list(map(len, texts))))


def rows(table):
    return table.rows(range(2))


def best(lattice):
    table = lattice.spans()
    return rows(table[table.best])


def likely(lattice, floor):
    table = lattice.spans(floor)
    return dict(zip(rows(table), table.p_first, strict=True))


def every_legal_path(scores):
    """(score, spans), best first. Legality is a regular expression, not the code under test."""
    paths = []
    for path in itertools.product(range(len(NAMES)), repeat=len(scores)):
        spelt = "".join(NAMES[tag] for tag in path)
        if re.fullmatch(f"(?:O-|{ENTITY})*", spelt):
            spans = [
                (m.start() // 2, m.end() // 2, "xy".index(m[0][1]))
                for m in re.finditer(ENTITY, spelt)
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
    return decoded(scores), every_legal_path(scores)


def test_viterbi(case):
    lattice, paths = case
    assert best(lattice) == paths[0][1]


@pytest.mark.parametrize("k", [2, 4, 30])
def test_k_best(case, k):
    lattice, paths = case
    found = k_best(lattice.scores, k)
    assert [sorted(spans) for _, spans in found] == [spans for _, spans in paths[:k]]
    assert [score for score, _ in found] == pytest.approx([score for score, _ in paths[:k]])


@pytest.mark.parametrize("floor", [1e-30, 0.01, 0.2])
def test_marginals(case, floor):
    lattice, paths = case
    exact = exact_marginals(paths)
    expected = {span: p for span, p in exact.items() if p > floor or span in paths[0][1]}
    assert likely(lattice, floor) == pytest.approx(expected)
    every = SpanTable.of(*zip(*exact, strict=True))
    assert dict(zip(rows(every), lattice.probability(every), strict=True)) == pytest.approx(exact)


def test_marginals_survive_a_long_text_in_which_only_illegal_tags_are_likely():
    scores = np.full((3000, len(NAMES)), -900.0, dtype=np.float32)
    scores[:, NAMES.index("Ex")] = 0
    table = decoded(scores).spans()
    assert table.best.any()
    assert all(0 < p <= 1 for p in table.p_first[table.best])


def test_an_empty_text_has_no_spans():
    assert likely(decoded(np.zeros((0, len(NAMES)))), 0.01) == {}


def test_texts_decoded_together_agree_with_enumeration():
    rng = np.random.default_rng(0)
    texts = [np.log(rng.dirichlet(np.full(len(NAMES), 0.6), size=n)) for n in (2, 0, 4, 1, 3, 4, 0)]
    lattice, entities, marginals = decoded(*texts), [], {}
    for scores, shift in zip(texts, offsets_of(list(map(len, texts))), strict=False):
        paths = every_legal_path(scores)
        entities += [(a + shift, b + shift, label) for a, b, label in paths[0][1]]
        exact = exact_marginals(paths)
        marginals |= {(a + shift, b + shift, label): p for (a, b, label), p in exact.items()}
    assert best(lattice) == entities
    assert likely(lattice, 1e-30) == pytest.approx(marginals)
    assert (lattice.scores == np.concatenate(texts)).all()


def legal_paths_from(scores, start=0):
    """As `every_legal_path`, built span by span so that it reaches longer texts."""
    if start == len(scores):
        return [(0.0, [])]
    rest = legal_paths_from(scores, start + 1)
    paths = [(scores[start, 0] + score, spans) for score, spans in rest]
    for end in range(start + 1, len(scores) + 1):
        rest = legal_paths_from(scores, end)
        for label, name in enumerate("xy"):
            parts = "S" if end == start + 1 else f"B{'I' * (end - start - 2)}E"
            own = sum(scores[n, NAMES.index(part + name)] for n, part in enumerate(parts, start))
            paths += [(own + score, [(start, end, label), *spans]) for score, spans in rest]
    return paths


@pytest.mark.parametrize("seed", range(8))
def test_cutting_a_text_where_it_is_surely_outside_changes_next_to_nothing(seed):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.full(len(NAMES), 0.3), size=8) + 1e-9
    sure = slice(seed % 4, seed % 4 + 4)
    chances[sure] = 0.003 * chances[sure] + 0.997 * np.eye(len(NAMES))[0]
    lattice, paths = decoded(np.log(chances)), legal_paths_from(np.log(chances))
    exact = exact_marginals(paths)
    every = SpanTable.of(*zip(*exact, strict=True))
    found = dict(zip(rows(every), lattice.probability(every), strict=True))
    assert found[sure.start + 1, sure.start + 3, 0] == 0  # So it was cut.
    assert found == pytest.approx(exact, abs=1e-4)
    assert best(lattice) == max(paths)[1]
