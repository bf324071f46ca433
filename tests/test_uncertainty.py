import pytest
from support import lattice_of

from relook.models.tags import Span
from relook.uncertainty.components import Component, find_components, novel_components
from relook.uncertainty.samplers import sample_marginals, sample_passes, sample_top_k, surviving

OUTSIDE = {"O": 1}
# A shaky entity, a sure one, and one that was nearly predicted.
MIXED = [{"S-X": 0.7, "O": 0.3}, OUTSIDE, {"S-X": 1}, OUTSIDE, {"O": 0.9, "S-Y": 0.1}]


def components(candidates, threshold):
    return find_components(surviving(candidates, threshold))


@pytest.mark.parametrize(
    ("threshold", "expected"), [(0.05, [(0, 1), (4, 5)]), (0.2, [(0, 1)]), (0.45, [])]
)
def test_one_threshold_sets_what_is_unsure(threshold, expected):
    lattice = lattice_of(*MIXED)
    assert components(sample_marginals(lattice), threshold) == expected
    assert components(sample_top_k(lattice, 4), threshold) == expected


def test_top_k_weighs_paths_against_the_best_and_drops_the_best_itself():
    drawn = sample_top_k(lattice_of(*MIXED), 3)
    assert [candidate.weight for candidate in drawn] == pytest.approx([1, 3 / 7, 1 / 9])
    assert surviving(drawn, 0.01) == drawn[1:]


def test_dropout_passes_that_agree_count_once():
    first, rival = lattice_of({"S-X": 1}), lattice_of({"S-Y": 1})
    drawn = sample_passes(first, [first, rival, rival, first])
    (survivor,) = surviving(drawn, 0.05)
    assert len(drawn) == 4
    assert (survivor.removed, survivor.added) == ({Span(0, 1, "X")}, {Span(0, 1, "Y")})
    assert survivor.weight == 0.5


def test_spans_that_overlap_or_touch_merge():
    lattice = lattice_of(
        {"B-X": 0.5, "S-X": 0.5}, {"E-X": 0.6, "O": 0.4}, MIXED[0], OUTSIDE, MIXED[0]
    )
    assert components(sample_marginals(lattice), 0.1) == [(0, 3), (4, 5)]


def test_top_k_finds_doubts_all_through_a_long_text():
    lattice = lattice_of(*[MIXED[0], *[OUTSIDE] * 299] * 8)
    assert components(sample_top_k(lattice, 4), 0.1) == [(n, n + 1) for n in range(0, 2400, 300)]


def test_the_overlap_filter_drops_only_heavy_overlaps():
    found = [Component(0, 4), Component(0, 2), Component(3, 8), Component(10, 12)]
    assert novel_components(found, [Component(0, 4)], 0.5) == [(3, 8), (10, 12)]
