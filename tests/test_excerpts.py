from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import marked, steady

from relook.inference.excerpts import excerpts
from relook.inference.second_look import SecondLook
from relook.inference.uncertainty import ask
from relook.models.families import new_model
from relook.models.spans import SpanTable
from relook.models.windows import Window
from relook.settings import EncoderSettings, SampleSettings


@pytest.fixture(scope="module")
def tagger(tiny_encoder):
    settings = EncoderSettings(name=str(tiny_encoder), window=32)
    return steady(new_model([marked("[a|X] [b|Y]")], settings, seed=0))


def asked(tagger, length, regions, **settings):
    tokens, none = tagger.splitter.split(["a b c d a " * (length // 5)]), SpanTable.of([], [], [])
    return tokens, ask(tagger, tokens, none, regions, SampleSettings(**settings))


@pytest.mark.parametrize("components", ["together", "separate"])
def test_near_regions_share_an_excerpt_and_far_ones_do_not(tagger, components):
    regions = [(1, 2), (10, 12), (21, 22)]
    _, questions = asked(tagger, 30, regions, components=components)
    assert [(excerpt.window, excerpt.regions) for excerpt in excerpts(questions, 4)] == [
        (Window(0, 16, 0, 14), tuple(regions[:2])),
        (Window(17, 26, 19, 24), tuple(regions[2:])),
    ]


@given(st.sets(st.integers(0, 100), max_size=24), st.integers(1, 40))
def test_every_unsure_token_is_answered_once_and_inside_what_is_read(tagger, edges, context):
    regions = [*pairwise(sorted(edges))][::2]
    _, questions = asked(tagger, 100, regions)
    answered = np.zeros(100)
    for excerpt in excerpts(questions, context):
        start, end, core_start, core_end = excerpt.window
        assert start <= core_start < core_end <= end <= start + tagger.window
        assert len(excerpt.provisional) == end - start
        answered[core_start:core_end] += 1
    assert answered.max() <= 1
    assert all(answered[slice(*region)].all() for region in regions)


def test_a_base_model_reads_the_excerpt_alone_and_changes_only_its_middle(tagger):
    tokens, questions = asked(tagger, 30, [(10, 12)])
    looks = [SecondLook.by_base(tagger, context) for context in (4, None)]
    (excerpt,), (whole,) = (look.answers(tokens, [questions], {}) for look in looks)
    (alone,) = tagger.score(tagger.rows(tokens, np.array([6]), np.array([16])))
    assert excerpt.at.tolist() == list(range(8, 14))
    np.testing.assert_allclose(excerpt.scores, alone[2:8], atol=1e-4)
    assert (excerpt.pieces, whole.pieces) == (12, 32)  # With [CLS] and [SEP].
