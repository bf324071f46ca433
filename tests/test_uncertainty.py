import numpy as np
import pytest
from support import lattice_of, proposal_of

from relook.inference.samplers import sample_dropout, sample_top_k
from relook.inference.uncertainty import uncertain_regions
from relook.tokenization import Splitter
from relook.training.out_of_fold import novel_regions

OUTSIDE = {"O": 1}
# A shaky entity, a sure one, and one that was nearly predicted.
MIXED = [{"S-X": 0.7, "O": 0.3}, OUTSIDE, {"S-X": 1}, OUTSIDE, {"O": 0.9, "S-Y": 0.1}]


def first_look(*tokens):
    return proposal_of("a " * len(tokens), *tokens)


def top_k(proposal, k):
    return sample_top_k(proposal.tokens, proposal.first, proposal.spans, k)


@pytest.mark.parametrize(
    ("threshold", "expected"), [(0.05, [(0, 1), (4, 5)]), (0.2, [(0, 1)]), (0.45, [])]
)
def test_one_threshold_sets_what_is_unsure(threshold, expected):
    proposal = first_look(*MIXED)
    assert proposal.regions(threshold) == expected
    assert uncertain_regions(top_k(proposal, 4), threshold, proposal.tokens) == expected


def test_top_k_weighs_paths_against_the_best_and_drops_the_best_itself():
    assert top_k(first_look(*MIXED), 3).weight == pytest.approx([0, 3 / 7, 1 / 9])


def test_dropout_passes_that_agree_count_once(monkeypatch):
    proposal = first_look({"S-X": 1})
    same, other = proposal.first.scores, lattice_of({"S-Y": 1}).scores
    passes = np.stack([same, other, other, same])
    monkeypatch.setattr("relook.inference.samplers._dropout_passes", lambda *_: passes)
    samples = sample_dropout(None, proposal.tokens, proposal.first, proposal.spans, 4)
    assert samples.weight.tolist() == [0, 0.5, 0, 0]
    disputed = samples.disputed(0.05)
    assert disputed.rows("XY") == [(0, 1, "X"), (0, 1, "Y")]
    assert disputed.first.tolist() == [True, False]


def test_spans_that_overlap_or_touch_merge():
    pair = {"B-X": 0.5, "S-X": 0.5}, {"E-X": 0.6, "O": 0.4}
    assert first_look(*pair, MIXED[0], OUTSIDE, MIXED[0]).regions(0.1) == [(0, 3), (4, 5)]


def test_top_k_finds_doubts_all_through_a_long_text():
    proposal = first_look(*[MIXED[0], *[OUTSIDE] * 299] * 8)
    regions = uncertain_regions(top_k(proposal, 4), 0.1, proposal.tokens)
    assert regions == [(n, n + 1) for n in range(0, 2400, 300)]


def test_the_overlap_filter_drops_only_heavy_overlaps():
    assert novel_regions([(0, 4), (0, 2), (3, 8), (10, 12)], [(0, 4)], 0.5) == [(3, 8), (10, 12)]


def test_regions_never_merge_across_texts():
    proposal, tokens = first_look(*[MIXED[0]] * 3), Splitter(kind="words").split(["a", "", "b c"])
    assert uncertain_regions(proposal.samples, 0.1, tokens) == [(0, 1), (1, 3)]
