"""`task: span` through the stages, with a tiny encoder."""

import random
import re
import runpy

import pytest
from support import ROOT, TINY_RUN, linked, succeed

import relook
from relook.io import read_documents, read_json, write_records
from relook.metrics import relation_items, strict_scores
from relook.pipeline.params import read_settings
from relook.pipeline.workspace import create_workspace


def corpus(folder):
    """Only the knowledge says whether a name is a ship, and only ships are owned."""
    rng, facts = random.Random(0), ["subject,predicate,object"]
    names = rng.sample([a + b + c for a in "bcdfg" for b in "hjklmn" for c in "pqrstvwx"], 240)
    documents = []
    for name in names:
        kind = rng.choice(["ship", "place"])
        facts.append(f"{name},type,{kind}")
        owned = [(0, 1, "owns")] if kind == "ship" else []
        documents.append(linked(f"y , {name} .", [(0, 1, "PER"), (4, 7, kind)], owned))
    for split, part in (("train", documents[:200]), ("dev", documents[200:])):
        write_records(folder / f"{split}.jsonl", (document.to_dict() for document in part))
    (folder / "facts.csv").write_text("\n".join(facts))
    return {"task": "span", "data.train": "train.jsonl", "data.dev": "dev.jsonl", **TINY_RUN}


@pytest.mark.usefixtures("warm_stages")
def test_with_no_folds_it_is_the_one_stage_model(tmp_path, tiny_encoder, cli, monkeypatch):
    changes = {"encoder.name": str(tiny_encoder), "folds": [], "data.fraction": 0.25}
    create_workspace(tmp_path, corpus(tmp_path) | changes | {"tracking.model": None})
    result = succeed("relook", "run", cwd=tmp_path)
    assert "  relations" in result.out
    assert "With no folds" in result.out
    assert re.findall(r"warning: (\w+ \w+ \w+)", result.err) == ["dev has only"]
    assert len(read_documents(tmp_path / "artifacts/corpus/train.jsonl")) == 50
    assert read_json(tmp_path / "artifacts/model/model.json")["task"] == "span"
    assert "Learned attention spans" in (tmp_path / "reports/report.html").read_text()
    monkeypatch.chdir(tmp_path)
    assert "folds is empty" in cli("audit").err
    assert "owns (relation)" in cli("check").out


def test_relations_follow_the_second_looks_entities(tmp_path, tiny_encoder, monkeypatch):
    changes = {"encoder.name": str(tiny_encoder), "knowledge.files": ["facts.csv"]}
    changes |= {"span.max_length": 4, "span.subject_floor": 0.5, "names.match": False}
    create_workspace(tmp_path, corpus(tmp_path) | changes)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("relook.pipeline.resuming._inputs_digest", lambda stage: "")
    settings = read_settings(tmp_path / "params.yaml")
    stages = "plan prepare index match train_base train_control train_fold@0 train_fold@1 sample@0"
    for stage in f"{stages} sample@1 retrieve train_fusion tune package evaluate".split():
        name, *fold = stage.split("@")
        runpy.run_path(ROOT / f"stages/{name}.py")["main"](settings, *map(int, fold))
    dev = read_json(tmp_path / "reports/metrics.json")["dev"]
    assert dev["base"]["relations"]["f1"] < 0.8 < dev["final"]["relations"]["f1"]
    assert read_json(tmp_path / "artifacts/tuning.json")["chosen"]["f1"] == dev["final"]["f1"]
    gold = read_documents(tmp_path / "artifacts/corpus/dev.jsonl")
    predicted = relook.load("artifacts/model").predict(document.text for document in gold)
    assert strict_scores(gold, predicted, relation_items) == dev["final"]["relations"]

    # A budget rules out the trials that look up more.
    assert read_json(tmp_path / "artifacts/tuning.json")["chosen"]["lookup_rate"] > 0.1
    budget = settings.tune.model_copy(update={"max_lookup_rate": 0.1})
    runpy.run_path(ROOT / "stages/tune.py")["main"](settings.model_copy(update={"tune": budget}))
    assert read_json(tmp_path / "artifacts/tuning.json")["chosen"]["lookup_rate"] <= 0.1


def test_check_counts_the_relations_that_will_be_missed(tmp_path, tiny_encoder, cli, monkeypatch):
    changes = {"encoder.name": str(tiny_encoder), "encoder.window": 32}
    create_workspace(tmp_path, corpus(tmp_path) | changes | {"span.prompts": {"own": "a"}})
    entities = [(0, 1, "PER"), (62, 63, "ship"), (64, 65, "ship")]
    links = [(0, 1, "owns"), (0, 2, "owns"), (1, 2, "owns")]
    write_records(tmp_path / "dev.jsonl", [linked("a " * 40, entities, links).to_dict()])
    monkeypatch.chdir(tmp_path)
    warnings = cli("check").err
    assert "at least 1 of the dev relations have a tail outside the window" in warnings
    assert "1 of the dev relations, such as a owns, join labels that no" in warnings
    assert "span.prompts has labels that training lacks: own." in warnings


@pytest.mark.parametrize("name", ["14lap", "14res", "15res", "16res", "ade", "conll04", "scierc"])
def test_a_preset_is_the_one_stage_model_until_it_has_knowledge(name, cli, file, tmp_path):
    assert cli("init", tmp_path / "a", "--preset", name).err == ""
    cli("init", tmp_path / "b", "--preset", name, "--knowledge", file("a,type,b", "facts.csv"))
    without, given = (read_settings(tmp_path / folder / "params.yaml") for folder in "ab")
    assert (without.task, without.folds, given.folds) == ("span", [], [0, 1, 2])
