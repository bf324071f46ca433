"""The fast profile's parts. tests/pipeline runs it whole."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import linked, loss_of, marked, steady

import relook
from relook.errors import RelookError
from relook.inference.folder import read_model_manifest, write_model
from relook.metrics import entity_items
from relook.models.families import new_model
from relook.settings import Settings
from relook.training.augmentation import augmented_corpus
from relook.training.base import train_base
from relook.training.checks import plain_splitter
from relook.training.data import load_unlabelled
from relook.training.distillation import distil, imitation_examples, self_trained
from relook.training.first_look import dev_scorer, labelled, train_first_look
from relook.training.state import Checkpoint, Trained, copy_weights
from relook.training.tuning import Outcome, cheapest_trial

CORPUS = [
    linked("the ship left the port", [(4, 8, "A"), (18, 22, "B")], [(0, 1, "r")]),
    linked("a port has a ship", [(2, 6, "B"), (13, 17, "A")]),
    linked("it left", []),
]


def settings_with(encoder="", unlabelled=(), **sections):
    data = {"train": "", "unlabelled": list(map(str, unlabelled))}
    fixed = {"profile": "fast", "data": data, "encoder": {"name": str(encoder)}}
    return Settings.model_validate(fixed | sections)


@pytest.mark.parametrize(
    ("task", "span"),
    [("tagger", {}), ("span", {}), ("span", {"subject_floor": 0.2, "mark_objects": True})],
)
def test_a_student_learns_its_teachers_answers_from_text_alone(tiny_encoder, task, span):
    rates = {"epochs": 50, "learning_rate": 5e-3}
    settings = settings_with(
        tiny_encoder, task=task, span=span, train=rates | {"head_learning_rate": 1e-2}, fast=rates
    )
    relations = task == "span"
    teacher = new_model(CORPUS, settings.encoder, settings.span_in_use, seed=0)
    options = {"settings": settings.train, "seed": 0, "title": "", "relations": relations}
    corpus = labelled(teacher, CORPUS)
    train_first_look(teacher, corpus, corpus.take([0]), **options)
    assert dev_scorer(teacher, corpus, relations=relations)() == 1
    small = settings.encoder.model_copy(update={"layers": 1})
    student = new_model(CORPUS, small, settings.span_in_use, seed=1)
    examples = imitation_examples(teacher, corpus.tokens)
    assert len(examples) == (5 if relations else 3)  # A subject in each of two texts.
    teacher.network.zero_grad()
    loss_of(teacher, examples).backward()
    assert (
        max(p.grad.abs().max() for p in teacher.network.parameters() if p.grad is not None) < 1e-4
    )
    trained = distil(student, teacher, corpus, corpus.tokens, corpus, settings)
    assert trained.curves["dev_f1"][-1] == 1
    assert trained.curves["loss"][-1] < np.max(trained.curves["loss"]) / 2


@pytest.mark.parametrize(
    ("task", "swaps", "more"), [("tagger", 20, 40), ("tagger", 0, 0), ("span", 20, 0)]
)
def test_a_taggers_student_meets_each_name_in_the_others_places(task, swaps, more):
    corpus, settings = (
        [marked("we saw [Ash|X] ."), marked("[Yew|X] sank")],
        settings_with(task=task),
    )
    splitter = plain_splitter(corpus, settings.encoder)
    texts = [one.text for one in augmented_corpus(corpus, splitter, None, settings, swaps)]
    assert len(texts) == more
    new = set(texts) - {document.text for document in corpus}
    assert new == ({"we saw Yew .", "Ash sank"} if more else set())


def test_the_cheapest_way_that_is_good_enough_wins(capsys):
    figures = [(0.70, 0.0, 0.0), (0.78, 0.1, 0.3), (0.79, 0.3, 0.3), (0.81, 0.2, 0.6)]
    trials = [Outcome(0.1, 0.5, f1, rate, cost) for f1, rate, cost in figures]
    chosen = [cheapest_trial(trials, f1).f1 for f1 in (0.7, 0.75, 0.785, 0.8)]
    assert (chosen, capsys.readouterr().err) == ([0.70, 0.78, 0.79, 0.81], "")
    assert cheapest_trial(trials, 0.9).f1 == 0.81
    assert "does not reach a dev F1 of 90.0" in capsys.readouterr().err


def test_unlabelled_text_never_brings_in_dev_or_test(file, capsys):
    files = [file("\ufeffnew\r\n\r\nOF DEV\r\n"), file([{"text": "of test"}, "newer"], "b.jsonl")]
    splits = {"train": CORPUS, "dev": [marked("of dev")], "test": [marked("of [test|X]")]}
    assert load_unlabelled(settings_with(unlabelled=files), splits) == ["new", "newer"]
    assert "1 texts, without 1 that are labelled" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"a\n\xff\n", "a.txt", r"a\.txt, line 2.*data\.encoding"),
        ([{"words": "a"}], "a.jsonl", 'line 1: the record has no "text"'),
        ("id,text", "a.csv", r"columns are not read.*JSON lines\.$"),
        ("a" * 101, "a.txt", "over the limit of 100 characters"),
    ],
)
def test_bad_unlabelled_text_is_refused_with_its_cause(file, monkeypatch, content, name, cause):
    monkeypatch.setattr("relook.training.data.MAX_UNLABELLED_CHARACTERS", 100)
    with pytest.raises(RelookError, match=cause):
        load_unlabelled(settings_with(unlabelled=[file(content, name)]), {"train": CORPUS})


def test_the_limit_on_unlabelled_text_falls_as_a_token_gets_more_scores(file, monkeypatch):
    monkeypatch.setattr("relook.training.data._MAX_SCORES", 6500)
    files, splits = [file("a" * 101)], {"train": CORPUS}
    assert load_unlabelled(settings_with(unlabelled=files), splits) == ["a" * 101]
    with pytest.raises(RelookError, match="limit of 100 characters"):
        load_unlabelled(settings_with(unlabelled=files, task="span"), splits)


def test_a_base_model_as_second_look_gives_its_own_answer_and_needs_no_index(folders, tmp_path):
    shutil.copytree(folders / "base", tmp_path / "student")
    weights = load_file(folders / "base/model.safetensors")
    weights["head.3.weight"] = weights["head.3.weight"].flip(0) / 10
    save_file(weights, tmp_path / "student/model.safetensors")
    manifest = read_model_manifest(folders / "marginal")
    parts = {"fusion": folders / "base", "index": folders / "index"}
    handing = manifest.model_copy(update={"blend": 1.0, "second_look": "base"})
    write_model(tmp_path / "fast", handing, base=tmp_path / "student", **parts)
    alone = manifest.model_copy(update={"blend": 0.0})
    write_model(tmp_path / "alone", alone, base=folders / "base", **parts)
    trace = relook.load(tmp_path / "fast").trace(["岑望舒去了青岚市。"])
    expected = relook.load(tmp_path / "alone").trace(["岑望舒去了青岚市。"])
    assert not expected.ranking.settled.among(
        trace.proposal.spans[trace.proposal.spans.first]
    ).all()
    assert entity_items(trace.documents[0]) == entity_items(expected.documents[0])
    assert not (tmp_path / "fast/index").exists()


@pytest.mark.parametrize(("self_training", "epochs"), [(True, 5), (False, 1)])
def test_self_training_can_be_left_out(tiny_encoder, tmp_path, self_training, epochs):
    settings = settings_with(tiny_encoder, train={"epochs": 1, "self_training": self_training})
    curves = train_base(tmp_path, settings, CORPUS, CORPUS, ["a ship left"], None)
    assert len(curves["loss"]) == epochs


@pytest.mark.parametrize("task", ["tagger", "span"])
@pytest.mark.parametrize(("after", "is_kept"), [(0.6, True), (0.5, False), (0.4, False)])
def test_self_training_is_kept_only_where_dev_agrees(
    tiny_encoder, monkeypatch, task, after, is_kept
):
    monkeypatch.setattr("relook.training.distillation.dev_scorer", lambda *_, **__: lambda: after)
    settings = settings_with(tiny_encoder, task=task)
    model = new_model(CORPUS, settings.encoder, settings.span_in_use, seed=0)
    weights, corpus = copy_weights(steady(model).network, torch.float32), labelled(model, CORPUS)
    before = Trained([Checkpoint(1, 0.5, weights)], {"loss": [1.0], "dev_f1": [0.5]})
    more, options = model.splitter.split(["a ship left", ""]), {"seed": 0, "title": "base"}
    trained = self_trained(model, before, corpus, more, corpus, settings=settings.train, **options)
    kept = trained.checkpoints[0]
    assert any(not kept.weights[name].equal(weights[name]) for name in weights) == is_kept
    assert kept.dev_f1 == max(after, 0.5)
