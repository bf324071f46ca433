"""The real `dvc repro`, with a tiny encoder. One workspace goes through a series of changes."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from ruamel.yaml import YAML
from safetensors.torch import load_file
from support import TINY_RUN, change, environment, read_lines_of_json, repro, succeed

import relook

FIRST_LOOKS = {"train_base", "train_fold@0", "train_fold@1"}


def read_json(path):
    return json.loads(path.read_text())


def corpus(folder, split):
    return read_lines_of_json(folder / f"artifacts/corpus/{split}.jsonl")


def configure(folder, changes):
    params = YAML().load(folder / "params.yaml")
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        (params[section] if section else params)[name] = value
    YAML().dump(params, folder / "params.yaml")


def commit(folder):
    succeed("git", "add", ".", cwd=folder)
    succeed("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "A run", cwd=folder)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def running(*command, cwd, until, **options):
    """The command's process, once it has written `until` to standard error."""
    options |= {"cwd": cwd, "env": environment(), "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, **options) as process:
        next(line for line in process.stderr if until in line)
        yield process


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder, warm_stages):
    folder = tmp_path_factory.mktemp("pipeline") / "my workspace"
    succeed("relook", "init", folder, "--encoder", tiny_encoder)
    configure(folder, TINY_RUN | {"fusion.epochs": 1})
    first, second = repro(folder), repro(folder)
    assert first.code == second.code == 0, first.err + second.err
    return SimpleNamespace(folder=folder, first=first, second=second)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "copy")


def test_every_file_is_read_before_any_training(trained):
    assert set(trained.first.ran[:3]) == {"plan", "prepare", "index"}


def test_a_second_run_trains_nothing(trained):
    assert set(trained.first.ran) > FIRST_LOOKS | {"match", "train_control", "train_fusion"}
    assert trained.second.ran == ["plan", "report"]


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


def test_a_budget_and_a_precision_are_kept_without_training(copy):
    change(copy, "tune", max_lookup_rate=0.0, min_precision=0.995)
    result = succeed("relook", "run", cwd=copy)
    assert result.ran == ["plan", "tune", "package", "evaluate", "report"]
    dev = read_json(copy / "reports/metrics.json")["dev"]
    assert read_json(copy / "artifacts/tuning.json")["chosen"]["f1"] == dev["final"]["f1"]
    assert dev["lookup_rate"] == 0
    assert dev["final"]["precision"] >= 0.995 > dev["base"]["precision"]


def test_fresh_and_cached_runs_compare_in_mlflow(trained, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{trained.folder}/mlflow.db")
    experiment = [client.get_experiment_by_name("relook").experiment_id]
    cached, fresh = client.search_runs(experiment, "tags.relook.kind = 'pipeline'")
    metrics = read_json(trained.folder / "reports/metrics.json")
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


def test_the_model_is_registered_once_and_is_the_champion(trained):
    name = YAML().load(trained.folder / "params.yaml")["tracking"]["model"]
    assert f"{name} version 1 is the new champion" in trained.first.err
    assert f"{name} version 1 is this model already" in trained.second.err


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


def test_settings_edited_during_training_do_not_get_its_result(copy):
    change(copy, "train", epochs=12)
    locked = YAML().load(copy / "dvc.lock")["stages"]["train_base"]
    with running("dvc", "repro", "train_base", cwd=copy, until="epoch 1/12") as process:
        change(copy, "train", epochs=1)
        assert "`train` in params.yaml changed while train_base ran" in process.stderr.read()
    assert process.returncode != 0
    assert YAML().load(copy / "dvc.lock")["stages"]["train_base"] == locked
    assert "epoch 1/1" in succeed("dvc", "repro", "train_base", cwd=copy).err
    change(copy, "train", epochs=12)
    assert "resuming after epoch" in succeed("dvc", "repro", "train_base", cwd=copy).err


def test_an_encoder_edited_and_put_back_during_training_gets_no_result(copy, tiny_encoder):
    config = shutil.copytree(tiny_encoder, copy / "encoder") / "config.json"
    configure(copy, {"encoder.name": "encoder", "train.epochs": 12})
    with running("dvc", "repro", "train_base", cwd=copy, until="epoch 1/12") as process:
        original = config.read_text()
        config.write_text(original + " ")
        config.write_text(original)
        assert "encoder changed while train_base ran" in process.stderr.read()
    assert process.returncode != 0
    assert list(copy.glob("artifacts/checkpoints/*")) == []


def test_a_setting_that_a_stage_does_not_read_may_be_edited_while_it_runs(copy):
    change(copy, "train", epochs=6)
    with running("dvc", "repro", "train_base", cwd=copy, until="epoch 1/6") as process:
        change(copy, "tune", min_precision=0.5)
        process.stderr.read()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("stage", "name"),
    [("prepare", "train.conll"), ("index", "knowledge.csv")],
)
def test_a_file_edited_between_stages_is_not_filed_as_the_one_planned(copy, stage, name):
    file = copy / "examples/harbour" / name
    planned = file.read_text() + "\n"
    file.write_text(planned)
    succeed("dvc", "repro", "plan", cwd=copy)
    file.write_text(planned.replace("the", "that").replace("ferry", "ship"))
    succeed("dvc", "repro", "--single-item", stage, cwd=copy)
    file.write_text(planned)
    assert succeed("dvc", "repro", stage, cwd=copy).ran == ["plan", stage]


def test_a_run_is_not_recorded_under_settings_edited_between_stages(copy):
    change(copy, "train", epochs=1)
    result = repro(copy, "--single-item", "report")
    assert "`train` in params.yaml changed after train_base ran" in result.err
    assert not (copy / "reports/run.json").exists()


def test_a_failed_package_keeps_the_last_model(copy):
    before = contents(copy / "artifacts/model")
    change(copy, "package", precision="int8")
    (copy / "artifacts/corpus/train.jsonl").write_text("{")  # Read only for the int8 export.
    assert repro(copy, "--single-item", "package").code != 0
    assert contents(copy / "artifacts/model") == before


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_to_the_run_ends_all_its_processes(cli, tmp_path, stop):
    assert cli("init", tmp_path).code == 0
    graph = YAML().load(tmp_path / "dvc.yaml")
    # Like training, which has its own workers. This one will not even end when asked.
    graph["stages"]["mine"] = {"cmd": "trap '' TERM INT HUP; sleep 60 & echo begun >&2; wait"}
    YAML().dump(graph, tmp_path / "dvc.yaml")
    heed = partial(signal.signal, stop, signal.SIG_DFL)  # A background job inherits "ignore".
    with running("relook", "run", "mine", cwd=tmp_path, until="begun", preexec_fn=heed) as process:
        members = process.children(recursive=True)
        process.send_signal(stop)
    assert (process.returncode, len(members)) == (128 + stop, 3)
    _, alive = psutil.wait_procs(members, timeout=2)
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []


def test_killed_training_resumes_only_with_the_same_inputs(copy):
    change(copy, "train", epochs=12)
    command = ["dvc", "repro", "--single-item", "train_base"]
    with running(*command, cwd=copy, until="epoch 1/12") as process:
        for member in [process, *process.children(recursive=True)]:
            member.kill()
    (state,) = (copy / "artifacts/checkpoints").glob("train_base-*")
    dev = copy / "artifacts/corpus/dev.jsonl"
    original = dev.read_text()
    dev.write_text(original.partition("\n")[2])
    assert "resuming" not in succeed(*command, cwd=copy).err
    dev.write_text(original)
    resumed = succeed(*command, cwd=copy).err
    assert "resuming after epoch" in resumed
    assert "epoch 1/12" not in resumed
    assert not state.exists()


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
