import random
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from support import CASES, linked, loss_of, marked, needs_cuda, read_lines_of_json, steady

from relook.analysis.cases import predict_cases
from relook.analysis.figures import measure
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.inference.reranker import Reranker
from relook.inference.uncertainty import sample_marginals
from relook.knowledge.rules import Rule, Rules
from relook.metrics import entity_items, relation_items
from relook.models.families import load_model, new_model, save_model
from relook.models.rows import HINT, ID
from relook.models.schema import Schema, find_schema
from relook.models.span.grid import SpanGrid
from relook.models.span.relations import relation_examples, with_relations
from relook.models.spans import SpanTable
from relook.settings import EncoderSettings, SpanSettings, TrainSettings, TuneSettings
from relook.training.first_look import first_look_examples, labelled, train_first_look
from relook.training.tuning import Tuner

CORPUS = [
    # Nesting within a label, and one span with two labels.
    linked("a b c d", [(0, 1, "org"), (0, 5, "org"), (6, 7, "loc"), (6, 7, "org")], [(1, 2, "in")]),
    # Two heads spelt alike, each with its own tail, and two relations on one pair.
    linked(
        "e , f ; e . g",
        [(0, 1, "per"), (4, 5, "org"), (8, 9, "per"), (12, 13, "org")],
        [(0, 1, "owns"), (2, 3, "owns"), (2, 3, "runs")],
    ),
    linked("h - i", [(0, 1, "per"), (4, 5, "org")]),
    linked("j k", []),
]
QUICK = TrainSettings(epochs=80, batch_size=16, learning_rate=3e-3, head_learning_rate=5e-3)


def extractor(encoder, corpus=CORPUS, window=256, units="auto", **settings):
    encoding = EncoderSettings(name=str(encoder), window=window, units=units)
    return steady(new_model(corpus, encoding, SpanSettings(**settings), seed=0))


def examples_of(model, corpus=CORPUS):
    return first_look_examples(model, labelled(model, corpus), relations=True)


def items(documents):
    return [entity_items(document) | relation_items(document) for document in documents]


def overfit(model, corpus=CORPUS, settings=QUICK):
    options = {"settings": settings, "seed": 0, "title": "", "relations": True}
    trained = train_first_look(
        model, labelled(model, corpus), labelled(model, corpus[:4]), **options
    )
    model.network.load_state_dict(trained.checkpoints[0].weights)
    return model


@pytest.fixture(scope="module")
def trained(tiny_encoder):
    return overfit(extractor(tiny_encoder))


def test_nesting_and_relations_are_learnt_saved_and_reloaded(trained, tmp_path):
    save_model(trained, tmp_path)
    predicted = Extractor(load_model(tmp_path)).predict(d.text for d in CORPUS)
    assert items(predicted) == items(CORPUS)
    assert all(0.5 < relation.score <= 1 for d in predicted for relation in d.relations)
    assert (
        load_model(tmp_path).network.attention.spans().tolist()
        == trained.network.attention.spans().tolist()
    )


def test_training_keeps_attention_spans_within_their_bounds(tiny_encoder):
    model = extractor(tiny_encoder, heads=2)
    model.network.attention.delta.data[:] = torch.tensor([-0.5, 1.5])
    overfit(model, settings=QUICK.model_copy(update={"epochs": 1}))
    assert model.network.attention.spans().tolist() == [0, 30]


def test_the_uie_baseline_learns_with_one_prompt_a_pass(tiny_encoder):
    model = extractor(tiny_encoder, ask="separately", fuzzy_loss=False, fuzzy_attention=False)
    assert [lead.prompts for lead in model.prompts.for_entities] == [[0], [1], [2]]
    assert items(Extractor(overfit(model)).predict(d.text for d in CORPUS)) == items(CORPUS)


@needs_cuda
def test_trains_on_cuda(trained):
    assert trained.network.device.type == "cuda"


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_every_parameter_gets_a_gradient(tiny_encoder, precision):
    model = extractor(tiny_encoder)
    with torch.autocast(
        model.network.device.type, torch.bfloat16, enabled=precision == torch.bfloat16
    ):
        loss = loss_of(model, examples_of(model))
    loss.backward()
    assert [
        n for n, p in model.network.named_parameters() if p.grad is None or not p.grad.any()
    ] == []
    assert all(parameter.grad.isfinite().all() for parameter in model.network.parameters())


def test_padding_changes_neither_scores_nor_loss(tiny_encoder):
    model = extractor(tiny_encoder, attention_sides="both")
    examples = examples_of(model)
    for example, scores in zip(examples, model.score([e.row for e in examples]), strict=True):
        np.testing.assert_allclose(scores, model.score([example.row])[0], atol=1e-4)
    each = [loss_of(model, [example]).item() for example in examples]
    assert loss_of(model, examples).item() == pytest.approx(np.mean(each), rel=1e-4)


def test_a_subject_is_marked_by_its_place_after_its_prompts(tiny_encoder):
    model = extractor(tiny_encoder, prompts={"owns": "a b", "runs": "c"})
    tokens = model.splitter.split([CORPUS[1].text])
    rows = [example.row for example in relation_examples(model, tokens, CORPUS[1:2])]
    read = [model.prompts.before(row.leads[0], row).pieces[:, ID] for row in rows]
    assert [" ".join(map(model.splitter.tokenizer.id_to_token, ids)) for ids in read] == [
        "[CLS] e , a b , c , [SEP] [ e ] , f ; e . g [SEP]",
        "[CLS] e , a b , c , [SEP] e , f ; [ e ] . g [SEP]",
    ]


@pytest.mark.parametrize(
    ("mark_objects", "hints"),
    [
        # [CLS] e , f ; [ e ] . g g [SEP], with the B, I, E and S of org from 3, and of per from 7.
        (False, [0, 0, 0, 0, 0, 10, 10, 10, 0, 0, 0, 0]),
        (True, [0, 0, 0, 6, 0, 10, 1, 10, 0, 3, 5, 0]),
    ],
)
def test_possible_objects_carry_their_tags_if_they_are_marked(tiny_encoder, mark_objects, hints):
    entities = [(0, 1, "per"), (4, 5, "org"), (8, 9, "per"), (12, 15, "org")]
    document = linked("e , f ; e . g g", entities, [(2, 3, "owns")])
    model = extractor(tiny_encoder, [document], mark_objects=mark_objects)
    _, second = relation_examples(model, model.splitter.split([document.text]), [document])
    assert second.row.pieces[:, HINT].tolist() == hints


def test_nested_objects_are_told_apart_when_they_are_marked(tiny_encoder, tmp_path):
    model = overfit(extractor(tiny_encoder, mark_objects=True))
    save_model(model, tmp_path)
    predicted = Extractor(load_model(tmp_path)).predict(d.text for d in CORPUS)
    assert items(predicted) == items(CORPUS)


def test_prompts_without_an_answer_are_taught(tiny_encoder):
    examples = examples_of(extractor(tiny_encoder), CORPUS[2:])
    assert [any(example.targets) for example in examples] == [True, False, False]


def test_many_prompts_share_passes_that_fit_the_encoder(tiny_encoder):
    model = extractor(tiny_encoder, [marked(" ".join(f"[a|kind{n}]" for n in range(40)))])
    leads = model.prompts.for_entities
    assert 1 < len(leads) < 40
    assert [prompt for lead in leads for prompt in lead.prompts] == list(range(40))
    assert model.read(model.splitter.split(["a " * 300])).scores.shape == (300, 40, 32)
    with pytest.raises(RelookError, match=r"prompt for 'per' has 61 pieces.*span\.prompts"):
        extractor(tiny_encoder, prompts={"per": "a " * 60})


@pytest.mark.parametrize("mark", [False, True])
def test_entities_and_relations_come_out_whole_at_any_place_in_a_long_text(tiny_encoder, mark):
    rng = random.Random(0)

    def document(before, after):
        left, right = (" ".join(rng.choices("abc", k=length)) for length in (before, after))
        start = len(left) + 1
        entities = [(start, start + 3, "per"), (start + 6, start + 7, "org")]
        return linked(f"{left} x y , z {right}", entities, [(0, 1, "owns")])

    corpus = [document(n % 29, 28 - n % 29) for n in range(58)]
    model = extractor(tiny_encoder, corpus, window=32, max_length=4, mark_objects=mark)
    overfit(model, corpus, QUICK.model_copy(update={"epochs": 8, "batch_size": 8}))
    every_offset = [document(before, 70 - before) for before in range(71)]
    assert items(Extractor(model).predict(d.text for d in every_offset)) == items(every_offset)


def test_any_text_gives_offsets_into_itself(tiny_encoder):
    model = extractor(tiny_encoder, max_length=2)
    model.network.pointers.bias.data[:] = 0.3  # It then finds a great deal.
    texts = [record["text"][:150] for record in read_lines_of_json(CASES / "texts.jsonl")]
    predicted = Extractor(model).predict([*texts, ""], explain=True)
    assert sum(len(document.relations) for document in predicted) > 10
    assert all(d.text[e.start : e.end] == e.text for d in predicted for e in d.entities)


def test_relations_are_built_on_the_entities_given(trained):
    without_f = linked(CORPUS[1].text, [(0, 1, "per"), (8, 9, "per"), (12, 13, "org")])
    tokens = trained.splitter.split([without_f.text])
    (document,) = with_relations(trained, tokens, trained.read(tokens), [without_f])
    assert [(r.head, r.tail, r.label) for r in document.relations] == [
        (1, 2, "owns"),
        (1, 2, "runs"),
    ]


def subjects_asked(model, document):
    tokens = model.splitter.split([document.text])
    first = model.read(tokens)
    with patch.object(model, "score", wraps=model.score) as score:
        with_relations(model, tokens, first, [document])
    return sum(len(call.args[0]) for call in score.call_args_list)


@pytest.mark.parametrize(("ask", "passes"), [("together", 1), ("separately", 4)])
def test_an_entity_that_heads_nothing_gets_no_pass(tiny_encoder, tmp_path, ask, passes):
    model = overfit(extractor(tiny_encoder, subject_floor=0.2, ask=ask))
    save_model(model, tmp_path)
    model = load_model(tmp_path)
    assert len(model.prompts.for_entities) == passes
    predicted = Extractor(model).predict([*(d.text for d in CORPUS), ""])
    assert items(predicted) == [*items(CORPUS), set()]
    # "a b c" and each "e", but not "a", "d" or "h".
    assert [subjects_asked(model, document) for document in CORPUS] == [1, 2, 0, 0]


def test_no_subject_is_ruled_out_for_objects_that_the_entity_pass_did_not_see(tiny_encoder):
    short = CORPUS[2]
    several_windows = linked("h - i" + " j" * 40, [(0, 1, "per"), (4, 5, "org")])
    with_another_object = linked("h - i", [(0, 1, "per"), (2, 3, "org"), (4, 5, "org")])
    model = extractor(tiny_encoder, window=32, subject_floor=0.2)
    overfit(model, [several_windows, *CORPUS])
    texts = [short, several_windows, with_another_object]
    assert [subjects_asked(model, document) for document in texts] == [0, 1, 1]


def test_with_tokens_for_units_a_space_decides_where_an_entity_ends(tiny_encoder, tmp_path):
    corpus = [
        linked("a , b.", [(0, 1, "per"), (4, 6, "loc")], [(0, 1, "in")]),
        linked("a , b .", [(0, 1, "per"), (4, 5, "loc")], [(0, 1, "in")]),
    ]
    model = overfit(extractor(tiny_encoder, corpus, units="tokens"), corpus)
    save_model(model, tmp_path)
    predicted = Extractor(load_model(tmp_path)).predict(d.text for d in corpus)
    assert items(predicted) == items(corpus)


def test_relations_scores_are_calibrated_on_dev(trained):
    """Dev says that half of these sure relations are wrong."""
    dev = [CORPUS[1], replace(CORPUS[1], relations=[])] * 10
    plain = Extractor(trained)
    raw = plain.predict(document.text for document in dev)
    weights = Tuner(plain, dev, TuneSettings()).relation_calibration(raw)
    calibrating = replace(plain, reranker=Reranker(relation_calibration=weights))
    found = calibrating.predict(document.text for document in dev)
    assert items(found) == items(raw)
    before, after = (np.mean([r.score for d in ds for r in d.relations]) for ds in (raw, found))
    assert before > 0.8
    assert after == pytest.approx(0.5, abs=0.05)
    assert calibrating.predict("j k")[0].relations == []


@pytest.mark.parametrize(
    ("rule", "relations"),
    [
        (Rule(name="f", rule="never"), [(1, 2, "owns"), (1, 2, "runs")]),
        (Rule(name="f", label="new"), [(2, 3, "owns"), (2, 3, "runs")]),
        (Rule(name="f", label="org"), [(0, 1, "owns"), (2, 3, "owns"), (2, 3, "runs")]),
        (Rule(name="e", label="new"), []),
    ],
)
def test_relations_join_the_entities_that_the_rules_leave(trained, rule, relations):
    (found,) = Extractor(trained, rules=Rules([rule])).predict(CORPUS[1].text, explain=True)
    assert [(r.head, r.tail, r.label) for r in found.relations] == relations


def test_scores_are_end_to_end_and_the_diagnostic_has_gold_subjects(trained):
    unknown = linked("j k", [(0, 1, "new"), (2, 3, "org")], [(0, 1, "owns")])
    metrics = measure(Extractor(trained), *predict_cases(Extractor(trained), [CORPUS[1], unknown]))
    for scores in (metrics["final"]["relations"], metrics["per_prompt_diagnostic"]):
        assert (scores["correct"], scores["predicted"], scores["gold"]) == (3, 3, 4)
    assert metrics["overall_f1"] == pytest.approx(2 * 7 / (7 + 10))


def test_the_schema_comes_from_the_data():
    links = [("per", "owns", "org"), ("org", "in", "loc"), ("per", "runs", "org")]
    overlaps = [("loc", "equals", "org"), ("org", "holds", "org")]
    assert find_schema(CORPUS) == Schema(["loc", "org", "per"], links, overlaps, True)
    assert find_schema(CORPUS[2:]) == Schema(["org", "per"], [], [], False)


@pytest.mark.parametrize(
    ("overlaps", "kept"),
    [
        ([], []),
        ([["X", "equals", "Y"]], [(0, 3, "Y")]),
        ([["X", "holds", "X"]], [(1, 2, "X")]),
        ([["X", "crosses", "X"]], [(2, 4, "X")]),
        ([["X", "holds", "Y"], ["Y", "crosses", "X"]], []),
    ],
)
def test_spans_overlap_only_as_training_entities_do(overlaps, kept):
    scores = np.full((4, 2, 3), -9.0)
    scores[0, 0, 2], scores[0, 1, 2], scores[1, 0, 0], scores[2, 0, 1] = 3, 2, 1, 1
    grid = SpanGrid(scores, Schema(["X", "Y"], [], overlaps, False))
    spans = grid.spans()
    assert spans[spans.best].rows("XY") == [(0, 3, "X"), *kept]
    assert grid.probability(SpanTable.of([0], [3], [0])) == pytest.approx([0.9526], abs=1e-4)


def test_a_span_displaces_only_what_cannot_stand_beside_it():
    scores, schema = np.full((4, 2, 3), -9.0), Schema(["X", "Y"], [], [["X", "holds", "Y"]], False)
    scores[0, 0, 2], scores[0, :, 1] = 3, -1
    _, of, spans = sample_marginals(SpanGrid(scores, schema).spans(), schema)
    assert [spans[of == n].rows("XY") for n in range(2)] == [
        [(0, 2, "X"), (0, 3, "X")],
        [(0, 2, "Y")],
    ]


def test_passes_are_averaged_as_probabilities(trained):
    assert trained.mean([np.log([9.0]), np.log([1 / 9]), np.log([4.0])]) == pytest.approx(
        np.log(1.5)
    )
