from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import lattice_of, marked

from relook.fusion.excerpts import excerpts
from relook.fusion.second_look import blend, rereading
from relook.models.families import new_model
from relook.settings import EncoderSettings, SampleSettings
from relook.text.windows import Window
from relook.uncertainty.components import Component
from relook.uncertainty.questions import ask
from relook.uncertainty.readings import Reading


@pytest.fixture(scope="module")
def tagger(tiny_encoder):
    settings = EncoderSettings(name=str(tiny_encoder), window=32)
    return new_model([marked("[a|X] [b|Y]")], settings, seed=0).eval()


def asked(tagger, length, doubts, **settings):
    units = tagger.splitter.split("a b c d a " * (length // 5))
    reading = Reading(units, lattice_of(*[{"O": 1}] * length), [])
    return reading, ask(tagger, reading, doubts, SampleSettings(**settings))


@pytest.mark.parametrize("components", ["together", "separate"])
def test_near_doubts_share_an_excerpt_and_far_ones_do_not(tagger, components):
    doubts = [Component(1, 2), Component(10, 12), Component(21, 22)]
    _, questions = asked(tagger, 30, doubts, components=components)
    assert [(excerpt.window, excerpt.masked) for excerpt in excerpts(questions, 4)] == [
        (Window(0, 16, 0, 14), tuple(doubts[:2])),
        (Window(17, 26, 19, 24), tuple(doubts[2:])),
    ]


@given(st.sets(st.integers(0, 100), max_size=24), st.integers(1, 40))
def test_every_doubtful_unit_is_answered_once_and_inside_what_is_read(tagger, edges, context):
    doubts = [Component(*pair) for pair in pairwise(sorted(edges))][::2]
    _, questions = asked(tagger, 100, doubts)
    answered = np.zeros(100)
    for excerpt in excerpts(questions, context):
        start, end, core_start, core_end = excerpt.window
        assert start <= core_start < core_end <= end <= start + tagger.window
        assert len(excerpt.provisional) == end - start
        answered[excerpt.window.core] += 1
    assert answered.max() <= 1
    assert all(answered[slice(*doubt)].all() for doubt in doubts)


def test_a_base_model_reads_the_excerpt_alone_and_changes_only_its_middle(tagger):
    reading, questions = asked(tagger, 30, [Component(10, 12)])
    look = rereading(tagger, 4)
    (answer,) = look.answer([(reading, questions)], {})
    (alone,) = tagger.score([tagger.row(reading.units.pieces[6:16])])
    expected = reading.outcome.scores.copy()
    expected[8:14] = alone[2:8]
    np.testing.assert_allclose(blend(reading.outcome, answer, 1.0).scores, expected, atol=1e-4)
    costs = [one.cost([(reading, questions)], {}) for one in (look, rereading(tagger, None))]
    assert costs == [12 / 30, 32 / 30]  # With [CLS] and [SEP].
