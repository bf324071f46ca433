"""The real `dvc repro`, with a tiny encoder. One workspace goes through a series of changes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from safetensors.torch import load_file
from support import ROOT, TINY_RUN, change, environment, read_lines_of_json, repro, succeed

import relook
from relook.display.scoreboard import verdict
from relook.inference.loading import load_looks
from relook.io import read_documents, read_json, write_json
from relook.metrics import strict_scores
from relook.pipeline.params import changed_params
from relook.pipeline.plan import workspace_settings
from relook.pipeline.record import describe_run
from relook.pipeline.workspace import create_workspace
from relook.uncertainty.readings import first_look
from relook.uncertainty.samplers import surviving

FIRST_LOOKS = {"train_base", "train_fold@0", "train_fold@1"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder, warm_stages):
    folder = tmp_path_factory.mktemp("pipeline") / "my workspace"
    create_workspace(folder, {"encoder.name": str(tiny_encoder), **TINY_RUN})
    first, second = repro(folder), repro(folder)
    assert first.code == second.code == 0, first.err + second.err
    return SimpleNamespace(folder=folder, first=first, second=second)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "copy")


def test_every_file_is_read_before_any_training(trained):
    assert set(trained.first.ran[:3]) == {"plan", "prepare", "index"}


def test_a_second_run_trains_nothing(trained):
    assert set(trained.first.ran) > FIRST_LOOKS | {"train_fusion"}
    assert trained.second.ran == ["plan", "report"]


def test_the_run_ends_with_its_scores_and_a_next_step(trained):
    assert "base F1" in trained.first.out
    assert "relook predict artifacts/model" in trained.first.out
    assert "<td>SHIP" in (trained.folder / "reports/report.html").read_text()


def test_no_fold_model_samples_a_sentence_that_it_trained_on(trained):
    artifacts = trained.folder / "artifacts"
    texts = [document.text for document in read_documents(artifacts / "corpus/train.jsonl")]
    for fold in "01":
        described = read_json(artifacts / "folds" / fold / "fold.json")
        samples = read_lines_of_json(artifacts / "samples" / fold / "questions.jsonl")
        sampled = {texts[sample["sentence"]] for sample in samples}
        assert len(described["trained_on"]) == len(texts) / 2
        assert sampled
        assert sampled.isdisjoint(texts[number] for number in described["trained_on"])


def test_folds_keep_their_checkpoints_in_half_precision(trained):
    files = list(trained.folder.glob("artifacts/folds/0/*/model.safetensors"))
    assert [{w.dtype for w in load_file(file).values()} for file in files] == [{torch.float16}] * 2


def test_the_metrics_are_what_a_user_gets_from_a_copy_of_the_model(trained, tmp_path):
    model = relook.load(shutil.copytree(trained.folder / "artifacts/model", tmp_path / "model"))
    gold = read_documents(trained.folder / "artifacts/corpus/test.jsonl")
    metrics = read_json(trained.folder / "reports/metrics.json")["test"]
    assert strict_scores(gold, model.predict(d.text for d in gold)) == metrics["final"]
    base, final = metrics["base"], metrics["final"]
    errors = [m["predicted"] + m["gold"] - 2 * m["correct"] for m in (base, final)]
    assert errors[0] - errors[1] == metrics["fixed"] - metrics["broken"]
    assert metrics["oracle_f1"] > base["f1"]
    assert 0 < metrics["vsr"] < metrics["sar"]


def test_sar_is_the_share_of_candidates_that_survive_the_tuned_threshold(trained):
    looks = load_looks(trained.folder / "artifacts/model")
    texts = [d.text for d in read_documents(trained.folder / "artifacts/corpus/test.jsonl")]
    drawn = [reading.candidates for reading in first_look(looks.base, texts, looks.sample)]
    threshold = read_json(trained.folder / "artifacts/tuning.json")["chosen"]["threshold"]
    survived = sum(len(surviving(candidates, threshold)) for candidates in drawn)
    sar = read_json(trained.folder / "reports/metrics.json")["test"]["sar"]
    assert sar == pytest.approx(survived / sum(map(len, drawn)))


def test_tuning_scores_dev_as_the_packaged_model_does(trained):
    chosen = read_json(trained.folder / "artifacts/tuning.json")["chosen"]
    dev = read_json(trained.folder / "reports/metrics.json")["dev"]
    assert (chosen["f1"], chosen["lookup_rate"]) == (dev["final"]["f1"], dev["lookup_rate"])
    assert dev["final"]["f1"] > dev["base"]["f1"]


def test_correcting_a_fact_changes_an_unseen_names_label_without_training(copy, cli, monkeypatch):
    monkeypatch.chdir(copy)
    test, train = (read_documents(Path(f"artifacts/corpus/{n}.jsonl")) for n in ("test", "train"))
    facts = Path("examples/harbour/knowledge.csv").read_text()
    ships = (e.text for document in test for e in document.entities if e.label == "SHIP")
    name = next(name for name in ships if f"\n{name}," in facts)
    assert not any(name in document.text.split() for document in train)
    others = [line for line in facts.splitlines() if not line.startswith(f"{name},")]
    corrected = [f"{name},type,place", f"{name},description,fishing village"]
    Path("corrected.csv").write_text("\n".join([*others, *corrected]))
    assert cli("knowledge", "index", "corrected.csv", "--out", "index").code == 0
    assert cli("knowledge", "swap", "artifacts/model", "index", "--out", "corrected").code == 0
    for model, label in (("artifacts/model", "SHIP"), ("corrected", "PLACE")):
        (document,) = relook.load(model).predict(f"Have you heard of {name} ?")
        assert [(entity.text, entity.label) for entity in document.entities] == [(name, label)]


def test_a_released_workspace_runs_and_takes_a_budget_and_a_precision(copy, tiny_encoder):
    shutil.copytree(ROOT / "tests/stored/workspace-1", copy, dirs_exist_ok=True)
    changes = {"encoder.name": str(tiny_encoder), **TINY_RUN}
    changes |= {"tune.max_lookup_rate": 0.2, "tune.min_precision": 0.95}
    # The cached run spelt these defaults out, and DVC compares a section key by key.
    changes |= {"span.subject_floor": 0.0, "span.mark_objects": False}
    changes |= {"fusion.swaps": 2}
    (copy / "params.yaml").write_text(changed_params(copy / "params.yaml", changes))
    result = succeed("relook", "run", cwd=copy)
    assert result.ran == ["plan", "prepare", "tune", "package", "evaluate", "report"]
    assert "are dropped" in result.out
    dev = read_json(copy / "reports/metrics.json")["dev"]
    assert read_json(copy / "artifacts/tuning.json")["chosen"]["f1"] == dev["final"]["f1"]
    assert dev["lookup_rate"] <= 0.2
    assert dev["final"]["precision"] >= 0.95 > dev["base"]["precision"]


def test_the_study_compares_arms_on_dev_and_puts_the_settings_back(copy):
    params = (copy / "params.yaml").read_bytes()
    base = read_json(copy / "reports/metrics.json")["dev"]["base"]["f1"]
    result = succeed(sys.executable, ROOT / "benchmarks/knowledge.py", copy, "--arms", "no_fusion")
    header, *rows = (line.split() for line in result.out.splitlines()[-4:])
    assert [header[0], *(row[0] for row in rows)] == ["dev", "base", "knowledge", "no_fusion"]
    assert float(rows[0][1]) == round(100 * base, 1) < float(rows[2][1])
    assert FIRST_LOOKS.isdisjoint(result.ran)
    assert (copy / "params.yaml").read_bytes() == params
    ((split, metrics),) = read_json(copy / "reports/metrics.json").items()
    chosen = read_json(copy / "artifacts/tuning.json")["chosen"]
    assert (split, metrics["final"]["f1"]) == ("dev", chosen["f1"])
    assert {path.name for path in copy.glob("artifacts/model/*")} == {"base", "index", "model.json"}


def test_fresh_and_cached_runs_compare_in_mlflow(trained, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{trained.folder}/mlflow.db")
    experiment = [client.get_experiment_by_name("relook").experiment_id]
    cached, fresh = client.search_runs(experiment, "tags.relook.kind = 'pipeline'")
    metrics = read_json(trained.folder / "reports/metrics.json")
    for run, was_cached in ((fresh, "false"), (cached, "true")):
        assert run.data.metrics["test.final.f1"] == metrics["test"]["final"]["f1"]
        assert run.data.params["fusion.epochs"] == "10"
        children = client.search_runs(experiment, f"tags.mlflow.parentRunId = '{run.info.run_id}'")
        stages = {child.info.run_name: child for child in children}
        assert set(stages) == set(trained.first.ran) - {"report"}
        assert stages["train_fold@1"].data.tags["relook.cached"] == was_cached
        assert len(client.get_metric_history(stages["train_fold@1"].info.run_id, "dev_f1")) == 4


def test_an_audit_ranks_out_of_fold_disagreements(trained, cli, monkeypatch):
    monkeypatch.chdir(trained.folder)
    found = cli("audit", "--limit", 5).records
    scores = [suspect["score"] for suspect in found]
    assert (len(found), scores) == (5, sorted(scores, reverse=True))
    texts = {document.text for document in read_documents(Path("artifacts/corpus/train.jsonl"))}
    assert {suspect["passage"] for suspect in found} <= texts


def test_dvc_shows_the_plots_and_compares_the_metrics(copy):
    plots = json.loads(succeed("dvc", "plots", "show", "--json", cwd=copy).out)["data"]
    assert len(plots) == 5
    for (plot,) in plots.values():
        fields = {channel["field"] for channel in plot["content"]["encoding"].values()}
        assert {"series", "rev"} < fields <= plot["content"]["data"]["values"][0].keys()
    succeed("git", "add", ".", cwd=copy)
    succeed("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "A run", cwd=copy)
    metrics = read_json(copy / "reports/metrics.json")
    metrics["test"]["final"]["f1"] -= 0.5
    write_json(copy / "reports/metrics.json", metrics)
    changes = json.loads(succeed("dvc", "metrics", "diff", "--json", cwd=copy).out)
    assert changes["reports/metrics.json"]["test.final.f1"]["diff"] == pytest.approx(-0.5)


def test_the_model_is_registered_once_and_is_the_champion(trained):
    assert "relook version 1 is the new champion" in trained.first.err
    assert "relook version 1 is this model already" in trained.second.err


def test_killed_training_resumes_only_with_the_same_inputs(copy):
    change(copy, "train", epochs=12)
    command = ["dvc", "repro", "--single-item", "train_base"]
    with psutil.Popen(command, cwd=copy, env=environment(), stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"epoch 1/12" in line)
        for member in [process, *process.children(recursive=True)]:
            member.kill()
    (state,) = (copy / "artifacts/checkpoints").glob("train_base-*")
    corpus = copy / "artifacts/corpus/dev.jsonl"
    original = corpus.read_text()
    corpus.write_text(original.partition("\n")[2])
    assert "resuming" not in succeed(*command, cwd=copy).err
    corpus.write_text(original)
    resumed = succeed(*command, cwd=copy).err
    assert "resuming after epoch" in resumed
    assert "epoch 1/12" not in resumed
    assert not state.exists()


def test_changed_knowledge_retrains_no_base_or_fold_model(copy):
    knowledge = copy / "examples/harbour/knowledge.csv"
    knowledge.write_text(knowledge.read_text().replace("ferry", "ship"))
    result = repro(copy, "train_fusion")
    assert (result.code, result.ran) == (0, ["plan", "index", "retrieve", "train_fusion"])


def test_a_new_sampler_retrains_no_base_or_fold_model(copy):
    change(copy, "sample", sampler="mc_dropout", passes=2)
    result = repro(copy, "retrieve", "train_base")
    assert (result.code, set(result.ran)) == (0, {"plan", "sample@0", "sample@1", "retrieve"})


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("examples/harbour/dev.conll", "\nAshvale\n", 'dev.conll, line {}: token "Ashvale"'),
        ("examples/harbour/knowledge.csv", '\na,b,"c\n', "knowledge.csv, line {}: a quoted field"),
        (
            "params.yaml",
            "\nsede: 1\n",
            "params.yaml, line {}: unknown setting sede. Did you mean seed",
        ),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_outputs_whole(copy, name, damage, cause):
    def outputs():
        files = [*copy.glob("artifacts/**/*"), *copy.glob("reports/*")]
        return {
            file: file.read_bytes()
            for file in files
            if file.is_file() and "plan" not in str(file.relative_to(copy))
        }

    before, content = outputs(), (copy / name).read_text()
    (copy / name).write_text(content + damage)
    result = repro(copy)
    assert result.code != 0
    assert cause.format(content.count("\n") + 2) in result.err
    assert "Traceback" not in result.err
    assert outputs() == before


def test_a_wrong_encoder_is_refused_before_the_base_is_deleted(copy):
    change(copy, "encoder", layers=3)
    assert "encoder.layers is 3" in repro(copy).err
    assert (copy / "artifacts/base/model.safetensors").is_file()


def test_the_base_is_packaged_alone_when_the_second_look_does_not_help(copy, cli, monkeypatch):
    monkeypatch.chdir(copy)
    change(copy, "tune", blends=[0.0], scorer=False)
    assert [cli("stage", name).code for name in ("tune", "package", "evaluate")] == [0, 0, 0]
    assert "the base alone" in verdict(describe_run(workspace_settings()))
    assert {path.name for path in (copy / "artifacts/model").iterdir()} == {"base", "model.json"}
    dev = json.loads((copy / "reports/metrics.json").read_text())["dev"]
    assert (dev["final"], dev["lookup_rate"]) == (dev["base"], 0)


def test_the_fast_profile_trains_only_a_student_and_checks_it_in_int8(copy, monkeypatch):
    changes = {"profile": "fast", "fast.layers": 2, "fast.learning_rate": 3e-3}
    changes |= {"package.precision": "auto", "data.unlabelled": ["more.txt"]}
    (copy / "more.txt").write_text("Have you heard of Quillon ?\n")
    (copy / "params.yaml").write_text(changed_params(copy / "params.yaml", changes))
    assert "fast.layers is 2, and the base model has 2" in repro(copy).err
    change(copy, "fast", layers=1)
    result = succeed("dvc", "repro", "evaluate", cwd=copy)
    assert result.ran == ["plan", "prepare", "distil", "tune", "package", "evaluate"]
    monkeypatch.chdir(copy)
    model, run = copy / "artifacts/model", describe_run(workspace_settings())
    assert "the fast profile's student" in verdict(run)
    assert read_json(model / "base/config.json")["num_hidden_layers"] == 1
    assert read_json(model / "model.json")["context"] == (16 if run["tuning"]["by_base"] else None)
    assert run["tuning"]["f1"] >= run["tuning"]["full_size_base_f1"] - 0.005
    assert run["int8"]["fp32_f1"] == run["tuning"]["f1"]
    assert (model / "base/encoder-int8.onnx").is_file() == run["int8"]["kept"]
    if not torch.cuda.is_available():
        checked = run["int8"]["int8_f1" if run["int8"]["kept"] else "fp32_f1"]
        assert run["metrics"]["dev"]["final"]["f1"] == checked
