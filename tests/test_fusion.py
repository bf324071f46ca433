from dataclasses import replace

import numpy as np
import pytest
from support import lattice_of, loss_of, marked, proposal_of, rows_of, steady

from relook.document import Hit
from relook.inference.extractor import Extractor
from relook.inference.retrieval import knowledge_pieces
from relook.inference.second_look import Answer, SecondLook
from relook.inference.uncertainty import ask
from relook.models.families import new_model
from relook.models.rows import FIRST_TAG_HINT, HINT, ID, MASK_HINT, NO_HINT, TYPE
from relook.settings import EncoderSettings, FusionSettings, SampleSettings, Settings
from relook.training.first_look import labelled
from relook.training.fusion import fold_examples, train_fusion

GOLD = marked("[ab|Y] asked [c|X] about [d|X]")
REGIONS = [(0, 1), (4, 5)]
HITS = {"ab": [Hit("ab", "type ship", 1.0)], "d": [Hit("d", "type place", 1.0)]}


class Source:
    def search(self, queries, limit):
        return [HITS[query] for query in queries]


@pytest.fixture
def tagger(tiny_encoder):
    settings = EncoderSettings(name=str(tiny_encoder))
    return steady(new_model([GOLD], settings, seed=0, second_look=True))


@pytest.fixture
def proposal(tagger):
    entity, outside = {"S-X": 1}, {"O": 1}
    tags = entity, outside, entity, outside, outside
    return proposal_of(GOLD.text, *tags, splitter=tagger.splitter)


def asked(tagger, proposal, regions, **settings):
    return ask(tagger, proposal.tokens, proposal.spans, regions, SampleSettings(**settings))


def empty(tagger, length):
    return proposal_of("a " * length, *[{"O": 1}] * length, splitter=tagger.splitter)


def example(tagger, proposal, **settings):
    (question,) = asked(tagger, proposal, REGIONS)
    hits = {query: [vars(hit) for hit in found] for query, found in HITS.items()}
    record = {"number": 1, **question._asdict(), "hits": hits}
    look = SecondLook(tagger, None, 1, FusionSettings(**settings))
    return fold_examples(look, labelled(tagger, [GOLD]), [record])[0]


def pieces(tagger, ids):
    return " ".join(map(tagger.splitter.tokenizer.id_to_token, ids))


def test_the_input_is_the_sentence_then_knowledge_with_hints_on_the_sentence(tagger, proposal):
    row = example(tagger, proposal).row
    expected = "[CLS] a ##b asked c about d [SEP] a ##b : type ship | d : type place | [SEP]"
    assert pieces(tagger, row.pieces[:, ID]) == expected
    assert row.pieces[:, TYPE].tolist() == [0] * 8 + [1] * 12
    outside, single = FIRST_TAG_HINT, FIRST_TAG_HINT + 4
    sentence = [MASK_HINT, MASK_HINT, outside, single, outside, MASK_HINT]
    assert row.pieces[:, HINT].tolist() == [NO_HINT, *sentence, *[NO_HINT] * 13]


@pytest.mark.parametrize("alpha", [0.0, 0.1, 1.0])
def test_the_loss_is_weighted_by_position_and_skips_knowledge(tagger, proposal, alpha):
    one = example(tagger, proposal, alpha=alpha)
    scores = tagger.score([one.row])[0]
    assert len(scores) == 5
    entropy = [-scores[token, tag].item() for token, tag in enumerate([8, 0, 4, 0, 4])]
    expected = (entropy[0] + entropy[4] + alpha * sum(entropy[1:4])) / (2 + 3 * alpha)
    assert loss_of(tagger, [one]).item() == pytest.approx(expected)


def test_training_starts_from_the_tags_shares_as_the_loss_weighs_them(tagger, proposal):
    still = {"learning_rate": 1e-9, "head_learning_rate": 1e-9}
    settings = Settings(data={"train": "unread"}, encoder={"name": "unread"}, train=still)
    look = SecondLook(tagger, Source(), 1, settings.fusion)
    examples = [example(tagger, proposal, alpha=0.1)] * 10
    tagger.known = {rows_of(tagger, [GOLD.text])[0].key: proposal.first.scores}
    train_fusion(Extractor(tagger, second=look), examples, [GOLD], settings)
    counts = 1 + np.array([2, 0, 0, 0, 11, 0, 0, 0, 10])
    assert tagger.network.head[-1].bias.softmax(0).tolist() == pytest.approx(counts / counts.sum())


def test_padding_adds_nothing_to_the_loss(tagger, proposal):
    long = example(tagger, proposal)
    short = replace(
        long, row=replace(long.row, positions=np.array([1])), targets=[8], weights=np.ones(1, "f4")
    )
    alone = [loss_of(tagger, [one]).item() for one in (long, short)]
    assert loss_of(tagger, [long, short]).item() == pytest.approx(sum(alone) / 2)


def test_every_parameter_gets_a_gradient(tagger, proposal):
    loss_of(tagger, [example(tagger, proposal)]).backward()
    assert [name for name, p in tagger.network.named_parameters() if p.grad is None] == []
    assert tagger.network.label_embedding.weight.grad[MASK_HINT].any()


def test_ablation_without_retrieval(tagger, proposal):
    row = example(tagger, proposal, retrieval=False).row
    assert pieces(tagger, row.pieces[:, ID]) == "[CLS] a ##b asked c about d [SEP]"


def test_ablation_without_label_embedding(tagger, proposal):
    assert set(example(tagger, proposal, label_embedding=False).row.pieces[:, HINT].tolist()) == {
        NO_HINT
    }


def test_ablation_without_uncertainty_asks_about_the_whole_sentence(tagger, proposal):
    (question,) = asked(tagger, proposal, [], uncertainty=False)
    assert question.queries == (GOLD.text,)
    assert all(question.unsure)


def test_a_sure_sentence_asks_nothing(tagger, proposal):
    assert asked(tagger, proposal, []) == []


def test_knowledge_never_crowds_out_the_sentence(tagger):
    proposal, hits = empty(tagger, 500), {"a": [Hit(title, "ship " * 5000, 1.0) for title in "abc"]}
    look = SecondLook(tagger, None, 3, FusionSettings(knowledge_pieces=9999))
    (row,) = look.rows(proposal.tokens, asked(tagger, proposal, [(3, 4)]), hits)
    assert len(row.positions) == tagger.window
    assert len(row) == tagger.framing.max_pieces


def test_every_querys_best_hit_comes_before_any_second_hit(tagger):
    found = [[Hit(title, "ship " * 99, 1.0) for title in titles] for titles in ("ab", "c", "d")]
    read = pieces(tagger, knowledge_pieces(tagger.splitter, [found], [40])[0]).split()
    assert [piece for piece in read if piece in "abcd"] == ["a", "c", "d", "b"]


def test_many_regions_are_spread_over_passes(tagger):
    questions = asked(tagger, empty(tagger, 20), [(n, n + 1) for n in range(0, 20, 2)])
    assert [len(question.regions) for question in questions] == [6, 4]


def test_separate_regions_get_a_pass_each_and_are_averaged(tagger, proposal):
    questions = asked(tagger, proposal, REGIONS, components="separate")
    assert [question.queries for question in questions] == [("ab",), ("d",)]
    look = SecondLook(tagger, Source(), 3, FusionSettings())
    each = [questions, questions[:1], questions[1:]]
    answers = look.answers(proposal.tokens, each, look.look_up(questions))
    both, first, second = (np.exp(answer.scores) for answer in answers)
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-6)


@pytest.mark.parametrize(("weight", "label"), [(0.2, "X"), (0.5, "Y")])
def test_the_blend_weighs_the_two_looks(tagger, weight, label):
    first, second = proposal_of("a", {"S-X": 0.7, "S-Y": 0.3}), lattice_of({"S-X": 0.1, "S-Y": 0.9})
    spans = Extractor(tagger, blend=weight).blended(first, Answer(np.array([0]), second.scores, 3))
    assert spans[spans.best].rows("XY") == [(0, 1, label)]
    assert spans.p_first == pytest.approx([0.7, 0.3])


def test_a_long_text_gets_the_same_answer_a_part_at_a_time(tagger, monkeypatch):
    proposal, look = empty(tagger, 500), SecondLook(tagger, None, 0, FusionSettings())
    questions = asked(tagger, proposal, [(n, n + 1) for n in (*range(0, 200, 7), 480)])
    (whole,) = look.answers(proposal.tokens, [questions], {})
    monkeypatch.setattr("relook.inference.second_look._TOKENS_AT_ONCE", 50)
    in_parts, unasked = look.answers(proposal.tokens, [questions, []], {})
    assert (in_parts.at.tolist(), len(unasked.at)) == (whole.at.tolist(), 0)
    np.testing.assert_allclose(in_parts.scores, whole.scores, atol=1e-4)
