"""The fast profile's parts. test_pipeline.py runs it whole."""

import shutil

import numpy as np
import pytest
from safetensors.torch import load_file, save_file
from support import linked, marked

from relook.errors import RelookError
from relook.inference.folder import read_model_manifest, write_model
from relook.inference.loading import load_looks
from relook.metrics import entity_items
from relook.models.families import new_model
from relook.scorer.choosing import Trial, cheapest_trial, with_risks
from relook.scorer.weights import Scorer
from relook.settings import Settings
from relook.training.data import load_unlabelled
from relook.training.distilling import distil, imitation_examples, lesson_texts
from relook.training.first_look import dev_scorer, train_first_look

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
    relations, texts = task == "span", [document.text for document in CORPUS]
    teacher = new_model(CORPUS, settings.encoder, settings.span_in_use, seed=0)
    options = {"settings": settings.train, "seed": 0, "title": "", "relations": relations}
    train_first_look(teacher, CORPUS, CORPUS[:1], **options)
    assert dev_scorer(teacher, CORPUS, relations=relations)() == 1
    small = settings.encoder.model_copy(update={"layers": 1})
    student = new_model(CORPUS, small, settings.span_in_use, seed=1)
    examples = list(imitation_examples(teacher, texts))
    assert len(examples) == (5 if relations else 3)  # A subject in each of two texts.
    teacher.imitation_loss(examples).backward()
    assert max(p.grad.abs().max() for p in teacher.parameters() if p.grad is not None) < 1e-4
    trained = distil(student, teacher, texts, CORPUS, settings)
    assert trained.curves["dev_f1"][-1] == 1
    assert trained.curves["loss"][-1] < np.max(trained.curves["loss"]) / 2


@pytest.mark.parametrize(
    ("task", "swaps", "more"), [("tagger", 20, 40), ("tagger", 0, 0), ("span", 20, 0)]
)
def test_a_taggers_student_meets_each_name_in_the_others_places(tiny_encoder, task, swaps, more):
    corpus = [marked("we saw [Ash|X] ."), marked("[Yew|X] sank")]
    settings = settings_with(tiny_encoder, task=task, fast={"swaps": swaps})
    student = new_model(corpus, settings.encoder, settings.span_in_use, seed=0)
    texts = lesson_texts(corpus, student.splitter, settings)
    assert (texts[:2], len(texts)) == (["we saw Ash .", "Yew sank"], 2 + more)
    assert set(texts) - set(texts[:2]) == ({"we saw Yew .", "Ash sank"} if more else set())


def test_the_cheapest_way_that_is_good_enough_wins(capsys):
    figures = [(0.70, 0.0, 0.0), (0.78, 0.1, 0.3), (0.79, 0.3, 0.3), (0.81, 0.2, 0.6)]
    trials = [Trial(0.1, 0.5, f1, rate, Scorer(), [], cost) for f1, rate, cost in figures]
    wishes = [(1.0, 0.7), (1.0, 0.75), (0.2, 0.75), (1.0, 0.8)]
    chosen = [cheapest_trial(trials, budget, wanted_f1=f1).f1 for budget, f1 in wishes]
    assert (chosen, capsys.readouterr().err) == ([0.70, 0.79, 0.78, 0.81], "")
    assert cheapest_trial(trials, 1.0, wanted_f1=0.9).f1 == 0.81
    assert "does not safely reach a dev F1 of 90.0" in capsys.readouterr().err


def test_one_lucky_blend_does_not_make_a_threshold_good_enough(capsys):
    f1s = {0.2: [0.73, 0.74, 0.76], 0.3: [0.74, 0.75, 0.755], 0.5: [0.74, 0.77, 0.78]}
    trials = [Trial(0.1, 0.5, f1, c, Scorer(), [], c) for c, each in f1s.items() for f1 in each]
    chosen = [cheapest_trial(trials, 1.0, wanted_f1=f1).f1 for f1 in (0.75, 0.78)]
    assert (chosen, capsys.readouterr().err) == ([0.755, 0.78], "")


def test_a_student_risks_its_loss_where_it_differs_and_does_not_hand_on(capsys):
    taught = [marked("[a|X] [b|X]"), marked("[c|X]"), marked("[d|X]")]
    own = [marked("[a|Y] b"), marked("c"), marked("[d|X]")]  # 3, 1 and 0 differences.
    base, student = (Trial(0.1, 0, f1, 0, Scorer(), d) for f1, d in [(0.8, taught), (0.76, own)])
    trials = [student] + [
        Trial(0.1, 1, f1, 0.5, Scorer(), [], cost, handed_on=frozenset(texts))
        for f1, cost, texts in [(0.81, 0.2, [1, 2]), (0.80, 0.4, [0]), (0.798, 0.6, [0, 1])]
    ]
    risky = with_risks(trials, student=student, base=base)
    assert [trial.risk for trial in risky] == pytest.approx([0.04, 0.03, 0.01, 0])
    assert [cheapest_trial(risky, 1, wanted_f1=f1).cost for f1 in (0.785, 0.795)] == [0.4, 0.6]
    assert capsys.readouterr().err == ""
    assert cheapest_trial(risky, 1, wanted_f1=0.805).cost == 0.6
    assert "does not safely reach" in capsys.readouterr().err
    assert [trial.risk for trial in with_risks(trials, student=base, base=student)] == [0] * 4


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


def test_the_limit_on_unlabelled_text_falls_as_a_unit_gets_more_scores(file, monkeypatch):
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
    (trace,) = load_looks(tmp_path / "fast").trace(["岑望舒去了青岚市。"])
    (expected,) = load_looks(tmp_path / "alone").trace(["岑望舒去了青岚市。"])
    assert trace.reading.outcome.best != expected.reading.outcome.best
    assert entity_items(trace.final) == entity_items(expected.final)
    assert not (tmp_path / "fast/index").exists()
