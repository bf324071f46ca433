from dataclasses import replace

import numpy as np
import pytest
from support import lattice_of, marked

from relook.document import Hit
from relook.fusion.inputs import knowledge_pieces, question_row
from relook.fusion.second_look import SecondLook, blend
from relook.fusion.training import fusion_examples, train_fusion
from relook.models.families import new_model
from relook.models.rows import FIRST_TAG_HINT, MASK_HINT, NO_HINT
from relook.settings import EncoderSettings, FusionSettings, SampleSettings, Settings
from relook.uncertainty.components import Component
from relook.uncertainty.questions import ask
from relook.uncertainty.readings import Reading

GOLD = marked("[ab|Y] asked [c|X] about [d|X]")
DOUBTS = [Component(0, 1), Component(4, 5)]
HITS = {"ab": [Hit("ab", "type ship", 1.0)], "d": [Hit("d", "type place", 1.0)]}


class Source:
    def search(self, queries, limit):
        return [HITS[query] for query in queries]


@pytest.fixture
def tagger(tiny_encoder):
    settings = EncoderSettings(name=str(tiny_encoder))
    return new_model([GOLD], settings, seed=0, second_look=True).eval()


@pytest.fixture
def reading(tagger):
    entity, outside = {"S-X": 1}, {"O": 1}
    return Reading(
        tagger.splitter.split(GOLD.text), lattice_of(entity, outside, entity, outside, outside), []
    )


def example(tagger, reading, **settings):
    (question,) = ask(tagger, reading, DOUBTS, SampleSettings())
    hits = {query: [vars(hit) for hit in found] for query, found in HITS.items()}
    record = {"sentence": 0, "question": question, "hits": hits}
    return next(fusion_examples(tagger, [GOLD], [record], FusionSettings(**settings)))


def pieces(tagger, ids):
    return " ".join(map(tagger.splitter.tokenizer.id_to_token, ids))


def test_the_input_is_the_sentence_then_knowledge_with_hints_on_the_sentence(tagger, reading):
    row = example(tagger, reading).row
    expected = "[CLS] a ##b asked c about d [SEP] a ##b : type ship | d : type place | [SEP]"
    assert pieces(tagger, row.ids) == expected
    assert row.types == [0] * 8 + [1] * 12
    outside, single = FIRST_TAG_HINT, FIRST_TAG_HINT + 4
    sentence = [MASK_HINT, MASK_HINT, outside, single, outside, MASK_HINT]
    assert row.hints == [NO_HINT, *sentence, *[NO_HINT] * 13]


@pytest.mark.parametrize("alpha", [0.0, 0.1, 1.0])
def test_the_loss_is_weighted_by_position_and_skips_knowledge(tagger, reading, alpha):
    one = example(tagger, reading, alpha=alpha)
    scores = tagger([one.row])[0]
    assert len(scores) == 5
    entropy = [-scores[unit, tag].item() for unit, tag in enumerate([8, 0, 4, 0, 4])]
    expected = (entropy[0] + entropy[4] + alpha * sum(entropy[1:4])) / (2 + 3 * alpha)
    assert tagger.loss([one]).item() == pytest.approx(expected)


def test_training_starts_from_the_tags_shares_as_the_loss_weighs_them(tagger, reading):
    still = {"learning_rate": 1e-9, "head_learning_rate": 1e-9}
    settings = Settings(data={"train": "unread"}, encoder={"name": "unread"}, train=still)
    look = SecondLook(tagger, Source(), 1, settings.fusion)
    train_fusion(look, [example(tagger, reading, alpha=0.1)] * 10, [GOLD], [reading], settings)
    counts = 1 + np.array([2, 0, 0, 0, 11, 0, 0, 0, 10])
    assert tagger.head[-1].bias.softmax(0).tolist() == pytest.approx(counts / counts.sum())


def test_padding_adds_nothing_to_the_loss(tagger, reading):
    long = example(tagger, reading)
    short = replace(long, row=replace(long.row, positions=[1]), targets=[8], weights=[1.0])
    alone = [tagger.loss([one]).item() for one in (long, short)]
    assert tagger.loss([long, short]).item() == pytest.approx(sum(alone) / 2)


def test_every_parameter_gets_a_gradient(tagger, reading):
    tagger.loss([example(tagger, reading)]).backward()
    assert [name for name, p in tagger.named_parameters() if p.grad is None] == []
    assert tagger.label_embedding.weight.grad[MASK_HINT].any()


def test_ablation_without_retrieval(tagger, reading):
    row = example(tagger, reading, retrieval=False).row
    assert pieces(tagger, row.ids) == "[CLS] a ##b asked c about d [SEP]"


def test_ablation_without_label_embedding(tagger, reading):
    assert set(example(tagger, reading, label_embedding=False).row.hints) == {NO_HINT}


def test_ablation_without_uncertainty_asks_about_the_whole_sentence(tagger, reading):
    (question,) = ask(tagger, reading, [], SampleSettings(uncertainty=False))
    assert question.queries == (GOLD.text,)
    assert all(question.in_doubt)


def test_a_sure_sentence_asks_nothing(tagger, reading):
    assert ask(tagger, reading, [], SampleSettings()) == []


def test_knowledge_never_crowds_out_the_sentence(tagger):
    units = tagger.splitter.split("a " * 500)
    reading = Reading(units, lattice_of(*[{"O": 1}] * 500), [])
    (question,) = ask(tagger, reading, [Component(3, 4)], SampleSettings())
    hits = {"a": [Hit(title, "ship " * 5000, 1.0) for title in "abc"]}
    row = question_row(tagger, units, question, hits, FusionSettings(knowledge_pieces=9999))
    assert len(row.positions) == tagger.window
    assert len(row.ids) == tagger.framing.max_pieces


def test_every_querys_best_hit_comes_before_any_second_hit(tagger):
    found = [[Hit(title, "ship " * 99, 1.0) for title in titles] for titles in ("ab", "c", "d")]
    read = pieces(tagger, knowledge_pieces(tagger.splitter, found, 40)).split()
    assert [piece for piece in read if piece in "abcd"] == ["a", "c", "d", "b"]


def test_many_components_are_spread_over_passes(tagger):
    reading = Reading(tagger.splitter.split("a " * 20), lattice_of(*[{"O": 1}] * 20), [])
    questions = ask(
        tagger, reading, [Component(n, n + 1) for n in range(0, 20, 2)], SampleSettings()
    )
    assert [len(question.masked) for question in questions] == [6, 4]


def test_separate_components_get_a_pass_each_and_are_averaged(tagger, reading):
    questions = ask(tagger, reading, DOUBTS, SampleSettings(components="separate"))
    assert [question.queries for question in questions] == [("ab",), ("d",)]
    look = SecondLook(tagger, Source(), 3, FusionSettings())
    asked = [(reading, asked) for asked in (questions, questions[:1], questions[1:])]
    answers = look.answer(asked, look.look_up(asked))
    both, first, second = (np.exp(answer[questions[0].window]) for answer in answers)
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-6)


@pytest.mark.parametrize(("weight", "label"), [(0.2, "X"), (0.5, "Y")])
def test_the_blend_weighs_the_two_looks(tagger, weight, label):
    first, second = lattice_of({"S-X": 0.7, "S-Y": 0.3}), lattice_of({"S-X": 0.1, "S-Y": 0.9})
    (window,) = tagger.windows(tagger.splitter.split("a"))
    assert blend(first, {window: second.scores}, weight).best[0].label == label
