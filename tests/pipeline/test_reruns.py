"""After a change, only what it affects runs again."""

import json

import pytest
import torch
from support import change, repro, succeed
from workspaces import FIRST_LOOKS, commit, configure, contents

from relook.io import read_json


def test_a_second_run_trains_nothing(trained):
    assert set(trained.first.ran) > FIRST_LOOKS | {"match", "train_control", "train_fusion"}
    assert trained.second.ran == ["plan", "report"]


def test_without_names_the_second_look_gains_and_asks_less_at_a_higher_threshold(copy):
    configure(copy, {"names.match": False, "fusion.epochs": 10, "tune.blends": [1.0]})
    configure(copy, {"tune.scorer": False, "tune.thresholds": [0.05]})
    succeed("dvc", "repro", "evaluate", cwd=copy)
    before = read_json(copy / "reports/metrics.json")["dev"]
    tuned = read_json(copy / "artifacts/tuning.json")["chosen"]
    assert tuned["f1"] == before["final"]["f1"] > before["base"]["f1"] + 0.2
    assert {path.name for path in copy.glob("artifacts/model/*/")} == {"base", "fusion", "index"}
    change(copy, "tune", thresholds=[0.4])
    succeed("dvc", "repro", "evaluate", cwd=copy)
    after = read_json(copy / "reports/metrics.json")["dev"]
    assert after["base"] == before["base"]
    assert after["sar"] < before["sar"] < 1


def test_a_budget_and_a_precision_are_kept_without_training(copy):
    change(copy, "tune", max_lookup_rate=0.0, min_precision=0.995)
    result = succeed("relook", "run", cwd=copy)
    assert result.ran == ["plan", "tune", "package", "evaluate", "report"]
    dev = read_json(copy / "reports/metrics.json")["dev"]
    assert read_json(copy / "artifacts/tuning.json")["chosen"]["f1"] == dev["final"]["f1"]
    assert dev["lookup_rate"] == 0
    assert dev["final"]["precision"] >= 0.995 > dev["base"]["precision"]


def test_dvc_shows_the_plots_and_what_rules_and_types_changed_without_training(copy):
    plots = json.loads(succeed("dvc", "plots", "show", "--json", cwd=copy).out)["data"]
    assert len(plots) == 5
    for (plot,) in plots.values():
        fields = {channel["field"] for channel in plot["content"]["encoding"].values()}
        assert {"series", "rev"} < fields <= plot["content"]["data"]["values"][0].keys()
    commit(copy)
    before = read_json(copy / "reports/metrics.json")["test"]["final"]["f1"]
    (copy / "rules.csv").write_text("pattern,label\n[a-z]+,PLACE\n")
    configure(copy, {"rules.files": ["rules.csv"], "knowledge.labels": {"ferry": "SHIP"}})
    ran = succeed("dvc", "repro", "evaluate", cwd=copy).ran
    assert ran == ["plan", "prepare", "tune", "package", "evaluate"]  # No encoder is trained.
    fall = read_json(copy / "reports/metrics.json")["test"]["final"]["f1"] - before
    few = succeed("dvc", "metrics", "diff", cwd=copy).out.strip().splitlines()
    assert len(few) < 20
    assert [float(r.split()[-1]) for r in few if " test.final.f1 " in r] == [round(fall, 5)] != [0]
    command = ["dvc", "metrics", "diff", "--json", "--targets", "reports/metrics.json"]
    every = json.loads(succeed(*command, cwd=copy).out)["reports/metrics.json"]
    assert every["test.final.f1"]["diff"] == pytest.approx(fall)


def test_a_checkout_brings_back_the_report_of_its_model(copy):
    commit(copy)
    before = contents(copy / "reports")
    change(copy, "tune", blends=[0.0], scorer=False)
    succeed("dvc", "repro", cwd=copy)
    assert {"base", "fusion", "index"} & {p.name for p in copy.glob("artifacts/model/*")} == {
        "base"
    }
    dev = read_json(copy / "reports/metrics.json")["dev"]
    assert (dev["final"], dev["lookup_rate"]) == (dev["base"], 0)
    succeed("git", "checkout", ".", cwd=copy)
    succeed("dvc", "checkout", cwd=copy)
    assert contents(copy / "reports") == before


def test_only_an_edit_that_changes_a_match_retrains_a_first_look_and_never_the_control(copy):
    knowledge, stages = copy / "examples/harbour/knowledge.csv", ["train_base", "train_control"]
    knowledge.write_text(knowledge.read_text() + "Zzyzx Road,type,place\n")
    ran = succeed("dvc", "repro", *stages, "train_fold", cwd=copy).ran
    assert ran == ["plan", "index", "match"]
    knowledge.write_text(knowledge.read_text() + "the,type,place\n")
    ran = succeed("dvc", "repro", *stages, cwd=copy).ran
    assert ran == ["plan", "index", "match", "train_base"]


def test_a_quick_run_without_a_control_keeps_the_first_look_and_its_names(copy):
    configure(copy, {"folds": [], "names.control": False})
    result = succeed("dvc", "repro", "evaluate", cwd=copy)
    assert FIRST_LOOKS.isdisjoint(result.ran)
    assert "epoch" not in result.err
    dev = read_json(copy / "reports/metrics.json")["dev"]
    assert {"control", "knowledge_gain", "coverage"} & dev.keys() == {"coverage"}
    assert {"names", "fusion"} & {path.name for path in copy.glob("artifacts/model/*")} == {"names"}


def test_a_new_sampler_retrains_no_base_or_fold_model(copy):
    change(copy, "sample", sampler="mc_dropout", passes=2)
    result = repro(copy, "retrieve", "train_base")
    assert (result.code, set(result.ran)) == (0, {"plan", "sample@0", "sample@1", "retrieve"})


def test_the_fast_profile_trains_only_a_student_and_checks_it_in_int8(copy):
    changes = {"profile": "fast", "fast.layers": 2, "fast.learning_rate": 3e-3}
    configure(copy, changes | {"package.precision": "auto"})
    assert "fast.layers is 2, and the base model has 2" in repro(copy).err
    change(copy, "fast", layers=1)
    result = succeed("dvc", "repro", cwd=copy)
    assert result.ran == ["plan", "match", "distil", "tune", "package", "evaluate", "report"]
    model, run = copy / "artifacts/model", read_json(copy / "reports/run.json")
    assert "student" in result.out
    assert read_json(model / "base/config.json")["num_hidden_layers"] == 1
    assert read_json(model / "model.json")["context"] == (16 if run["tuning"]["by_base"] else None)
    assert run["tuning"]["f1"] >= run["tuning"]["full_size_base_f1"] - 0.005
    assert run["int8"]["fp32_f1"] == run["tuning"]["f1"]
    assert (model / "base/encoder-int8.onnx").is_file() == run["int8"]["kept"]
    if not torch.cuda.is_available():
        checked = run["int8"]["int8_f1" if run["int8"]["kept"] else "fp32_f1"]
        assert run["metrics"]["dev"]["final"]["f1"] == checked
