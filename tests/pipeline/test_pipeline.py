"""What a run makes, says and records."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from ruamel.yaml import YAML
from safetensors.torch import load_file
from support import read_lines_of_json
from workspaces import FIRST_LOOKS, corpus

import relook
from relook.io import read_json


def test_every_file_is_read_before_any_training(trained):
    assert set(trained.first.ran[:3]) == {"plan", "prepare", "index"}


def test_a_run_says_which_stage_of_how_many_it_is_in(trained):
    shown = re.findall(r"stage (\d+) of (\d+): (\S+)", trained.first.err)
    ran = trained.first.ran
    assert shown == [(str(number), str(len(ran)), name) for number, name in enumerate(ran, 1)]
    trainings = len(FIRST_LOOKS | {"train_control", "train_fusion"})
    assert len(re.findall(r"Time left in all: roughly \d+ min", trained.first.err)) == trainings


def test_the_run_ends_with_its_scores_and_a_next_step(trained):
    assert "base F1" in trained.first.out
    assert "relook predict artifacts/model" in trained.first.out
    assert "<td>SHIP" in (trained.folder / "reports/report.html").read_text()


def test_no_fold_model_samples_a_sentence_that_it_trained_on(trained):
    artifacts = trained.folder / "artifacts"
    texts = [document["text"] for document in corpus(trained.folder, "train")]
    for fold in "01":
        described = read_json(artifacts / "folds" / fold / "fold.json")
        samples = read_lines_of_json(artifacts / "samples" / fold / "out-of-fold.jsonl")
        sampled = {texts[sample["number"] - 1] for sample in samples}
        assert len(described["trained_on"]) == len(texts) / 2
        assert sampled
        assert sampled.isdisjoint(texts[number] for number in described["trained_on"])


def test_folds_keep_their_checkpoints_in_half_precision(trained):
    files = list(trained.folder.glob("artifacts/folds/0/*/model.safetensors"))
    assert [{w.dtype for w in load_file(file).values()} for file in files] == [{torch.float16}] * 2


def test_the_metrics_are_what_a_user_gets_from_a_copy_of_the_model(trained, tmp_path):
    model = relook.load(shutil.copytree(trained.folder / "artifacts/model", tmp_path / "model"))
    gold = corpus(trained.folder, "test")
    predicted = [document.to_dict() for document in model.predict(d["text"] for d in gold)]
    wanted, found = (
        {(n, e["start"], e["end"], e["label"]) for n, d in enumerate(split) for e in d["entities"]}
        for split in (gold, predicted)
    )
    metrics = read_json(trained.folder / "reports/metrics.json")["test"]
    counts = [metrics["final"][name] for name in ("gold", "predicted", "correct")]
    assert counts == [len(wanted), len(found), len(wanted & found)]
    base, final = metrics["base"], metrics["final"]
    errors = [m["predicted"] + m["gold"] - 2 * m["correct"] for m in (base, final)]
    assert errors[0] - errors[1] == metrics["fixed"] - metrics["broken"]
    assert metrics["oracle_f1"] > base["f1"]
    assert 0 <= metrics["vsr"] < metrics["sar"]


def test_the_metrics_say_what_the_knowledge_adds_and_covers(trained):
    metrics = read_json(trained.folder / "reports/metrics.json")
    for split in ("dev", "test"):
        base, control, gain = (metrics[split][key] for key in ("base", "control", "knowledge_gain"))
        assert control["gold"] == base["gold"]
        assert gain["f1"] == pytest.approx(base["f1"] - control["f1"], abs=1e-4)
        assert 0 < gain["low"] < gain["f1"] < gain["high"]
        coverage = metrics[split]["coverage"].values()
        assert sum(label["mentions"] for label in coverage) == base["gold"]
        assert all(0 < label["listed"] <= label["mentions"] for label in coverage)


def test_tuning_scores_dev_as_the_packaged_model_does(trained):
    chosen = read_json(trained.folder / "artifacts/tuning.json")["chosen"]
    dev = read_json(trained.folder / "reports/metrics.json")["dev"]
    assert (chosen["f1"], chosen["lookup_rate"]) == (dev["final"]["f1"], dev["lookup_rate"])
    assert dev["final"]["f1"] >= dev["base"]["f1"] > 0.9


def test_correcting_a_fact_changes_an_unseen_names_label_without_training(copy, cli, monkeypatch):
    monkeypatch.chdir(copy)
    test, train = corpus(copy, "test"), corpus(copy, "train")
    facts = Path("examples/harbour/knowledge.csv").read_text()
    ships = (
        d["text"][e["start"] : e["end"]]
        for d in test
        for e in d["entities"]
        if e["label"] == "SHIP"
    )
    name = next(name for name in ships if f"\n{name}," in facts)
    assert not any(name in document["text"].split() for document in train)
    others = [line for line in facts.splitlines() if not line.startswith(f"{name},")]
    corrected = [f"{name},type,place", f"{name},description,fishing village"]
    Path("corrected.csv").write_text("\n".join([*others, *corrected]))
    assert cli("knowledge", "index", "corrected.csv", "--out", "index").code == 0
    assert cli("knowledge", "swap", "artifacts/model", "index", "--out", "corrected").code == 0
    for model, label in (("artifacts/model", "SHIP"), ("corrected", "PLACE")):
        (document,) = relook.load(model).predict(f"Have you heard of {name} ?")
        assert [(entity.text, entity.label) for entity in document.entities] == [(name, label)]


def test_fresh_and_cached_runs_compare_in_mlflow(copy, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{copy}/mlflow.db")
    experiment = [client.get_experiment_by_name("relook").experiment_id]
    cached, fresh = client.search_runs(experiment, "tags.relook.kind = 'pipeline'")
    metrics = read_json(copy / "reports/metrics.json")
    for run, was_cached in ((fresh, 0), (cached, 1)):
        assert run.data.metrics["test.final.f1"] == metrics["test"]["final"]["f1"]
        assert run.data.params["fusion.epochs"] == "1"
        (child,) = client.search_runs(experiment, f"tags.mlflow.parentRunId = '{run.info.run_id}'")
        assert child.data.metrics["train_fold-1/cached"] == was_cached
        assert len(client.get_metric_history(child.info.run_id, "train_fold-1/dev_f1")) == 3


def test_an_audit_ranks_out_of_fold_disagreements(trained, cli, monkeypatch):
    monkeypatch.chdir(trained.folder)
    found = cli("audit", "--limit", 5).records
    scores = [suspect["score"] for suspect in found]
    assert (len(found), scores) == (5, sorted(scores, reverse=True))
    texts = {document["text"] for document in corpus(trained.folder, "train")}
    assert {suspect["passage"] for suspect in found} <= texts


def test_the_model_is_registered_once_and_is_the_champion(trained):
    name = YAML().load(trained.folder / "params.yaml")["tracking"]["model"]
    assert f"{name} version 1 is the new champion" in trained.first.err
    assert f"{name} version 1 is this model already" in trained.second.err
