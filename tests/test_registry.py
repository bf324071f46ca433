"""The registry in a workspace's own MLflow store, and `relook clean`."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from support import ROOT, environment, loopback, succeed

import relook
from relook.document import Document
from relook.io import read_json, write_json, write_records
from relook.pipeline.mlflow.download import model_folder
from relook.pipeline.mlflow.runs import track
from relook.pipeline.mlflow.store import mlflow_client
from relook.pipeline.workspace import create_workspace
from relook.settings import TrackingSettings

STORED = ROOT / "tests/stored"
STRONG, WEAK, OTHER_LABELS = (STORED / f"model-5{n}" for n in ("-reranker", "", "-span"))
TEXTS = [f"Ship {number} sailed ." for number in range(10)]
NEW_DEV = "In the streets of Pelaven they still remember Lorivik ."


def labelled_by(model, text):
    return relook.load(model).predict(text)[0].to_dict()


def champion():
    return read_json(model_folder("models:/ner@champion") / "note.json")


def store():
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db")


def versions():
    return sorted(int(version.version) for version in store().search_model_versions())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """MLflow takes seconds to make its tables."""
    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    with patch.dict(os.environ), mlflow_client(TrackingSettings(uri=f"sqlite:///{file}"), ""):
        return file


@pytest.fixture
def workspace(tmp_path, monkeypatch, empty_store):
    folder = tmp_path / "my 船"
    create_workspace(folder, {"tracking.model": "ner"})
    shutil.copy(empty_store, folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RELOOK_MODEL_CACHE", str(tmp_path / "downloads"))
    return folder


@pytest.fixture
def finish(capsys):
    """What a run's last stage does, with a stored model. Gives what it said."""

    def run(note, f1, *, like=WEAK, train=TEXTS, dev=(), params=None, **tracking):
        shutil.rmtree("artifacts/model", ignore_errors=True)
        write_json(shutil.copytree(like, Path("artifacts/model")) / "note.json", note)
        write_records(Path("artifacts/corpus/train.jsonl"), [Document(t).to_dict() for t in train])
        write_records(Path("artifacts/corpus/dev.jsonl"), dev)
        for name in ("metrics.json", "report.html", "run.json"):
            write_json(Path("reports", name), note)
        final = {"f1": f1, "labels": {"a b": {"f1": 0.25}}}
        stage = {"seconds": 2, "peak_memory_mb": 9, "cached": True, "curves": {"loss": [3, 1]}}
        record = {
            "metrics": {} if f1 is None else {"dev": {"overall_f1": f1, "final": final}},
            "params": {"train": params or {"epochs": 8}},
            "data_sha256": {"data.dev": str(len(dev))},
            "stages": {"train_fold@1": stage},
            **{"tuning": {"blend": 0.5}, "seconds": 2, "commit": None, "workspace_commit": None},
        }
        capsys.readouterr()
        track(record, TrackingSettings(**{"model": "ner", **tracking}))
        return capsys.readouterr().err

    return run


def test_the_champion_moves_only_to_a_better_model_and_back(cli, workspace, finish, recwarn):
    assert "ner version 1 is the new champion" in finish(1, 0.5)
    assert "does not beat" in finish(2, 0.5)
    assert "is the new champion (dev F1 60.00 against 50.00)" in finish(3, 0.6)
    # The champion is perfect on a text that it trained on, which must not count.
    dev = [labelled_by(WEAK, TEXTS[0]), labelled_by(STRONG, NEW_DEV)]
    assert "does not beat" in finish(4, 0.9, dev=dev)
    assert "is the new champion (dev F1 100.00" in finish(5, 0.1, dev=dev, like=STRONG)
    assert champion() == 5
    assert [(cli("rollback").code, champion()) for _ in range(2)] == [(0, 3), (0, 1)]
    assert "version 3 is this model already" in finish(3, 0.6)
    assert (champion(), versions()) == (1, [1, 2, 3, 4, 5])
    assert "replaced no earlier champion" in cli("rollback").err
    assert [str(one.message) for one in recwarn if "type hint" in str(one.message)] == []


def test_another_task_never_takes_the_champion(workspace, finish):
    finish(1, 0.5)
    dev = [labelled_by(OTHER_LABELS, "Orrin Feld works for Tamros in Ashvale .")]
    assert "another task: it lacks the labels" in finish(2, 1.0, like=OTHER_LABELS, dev=dev)
    dev, texts = [labelled_by(STRONG, NEW_DEV)], [TEXTS[0], *"abcdefghi"]
    assert "only 1 of 10 training texts" in finish(3, 1.0, like=STRONG, dev=dev, train=texts)
    assert champion() == 1


def test_a_clone_with_more_labels_and_texts_and_a_new_dev_set_can_take_it(
    workspace, finish, tmp_path, monkeypatch
):
    fewer = shutil.copytree(WEAK, tmp_path / "fewer")
    for described in [*fewer.glob("*/tagger.json"), fewer / "model.json"]:
        described.write_text(described.read_text().replace('"SHIP', '"VESSEL'))
    finish(1, 0.9, like=fewer)
    create_workspace(tmp_path / "clone", {})
    monkeypatch.chdir(tmp_path / "clone")
    texts, dev = [*TEXTS[3:], *map(str, range(100))], [labelled_by(STRONG, NEW_DEV)]
    said = finish(2, 0.5, like=STRONG, train=texts, dev=dev, uri=f"sqlite:///{workspace}/mlflow.db")
    assert "version 2 is the new champion" in said
    assert not Path("mlruns").exists()


def test_an_answer_without_the_knowledge_is_no_score(workspace, finish, monkeypatch):
    finish(1, 0.5)
    dev = [labelled_by(STRONG, NEW_DEV)]
    with monkeypatch.context() as outage:
        outage.setattr(
            type(relook.load(WEAK)),
            "predict",
            lambda _, texts: [Document(text, fallback="the server is down") for text in texts],
        )
        assert "the server is down" in finish(2, 0.9, like=STRONG, dev=dev)
    assert champion() == 1
    assert "version 2 is the new champion" in finish(2, 0.9, like=STRONG, dev=dev)


def test_a_model_with_no_dev_texts_replaces_only_its_own_kind(workspace, finish):
    finish(1, None, train=[])
    finish(2, None, train=[])
    assert champion() == 2
    finish(3, 0.5, like=STRONG, dev=[labelled_by(STRONG, NEW_DEV)])
    assert "does not beat" in finish(4, None, train=[])


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_workspace_has_a_store_of_its_own(
    cli, workspace, finish, tmp_path, monkeypatch, how
):
    import mlflow.pyfunc

    store().create_experiment("relook")  # In MLflow's own place, as the last release made it.
    for number in (1, 2):
        finish(number, number / 10)
    monkeypatch.chdir(how(workspace, tmp_path / "elsewhere"))
    original = contents(workspace)
    assert model_folder("models:/ner@champion").is_relative_to(tmp_path / "elsewhere")
    assert "is the new champion" in finish(3, 0.9, like=STRONG, dev=[labelled_by(STRONG, NEW_DEV)])
    assert "removed ner/1" in cli("clean").out
    assert (cli("rollback").code, champion()) == (0, 2)
    assert (contents(workspace), workspace.exists()) == (original, how is shutil.copytree)
    source = store().get_model_version_download_uri("ner", "2")
    assert mlflow.pyfunc.load_model(source).predict([NEW_DEV]) == [labelled_by(WEAK, NEW_DEV)]


def test_versions_that_were_logged_to_the_old_place_after_a_move_come_along(
    workspace, finish, tmp_path, monkeypatch
):
    finish(1, 0.5)
    (tmp_path / "old").mkdir()
    shutil.move("mlruns", tmp_path / "old")
    with closing(sqlite3.connect("mlflow.db")) as database:
        script = "\n".join(database.iterdump()).replace(str(workspace), str(tmp_path / "old"))
    monkeypatch.chdir(shutil.copytree(workspace, tmp_path / "new"))
    Path("mlflow.db").unlink()
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript(script)
    assert model_folder("models:/ner/1").is_relative_to(tmp_path / "new")
    shutil.rmtree(tmp_path / "old")
    assert champion() == 1


def test_a_registered_name_is_found_from_any_folder_or_explained(
    cli, workspace, finish, tmp_path, monkeypatch
):
    finish(1, 0.5)
    corpus = ROOT / "examples/harbour/dev.conll"
    for name, cause in {
        "models:/ner": "write models:/NAME@ALIAS",
        "models:/ner@best": "Its aliases: champion",
        "models:/ner/7": "no such model or version",
        "models:/other@champion": "Its models: ner",
    }.items():
        assert cause in cli("evaluate", name, corpus).err
    monkeypatch.chdir(tmp_path)
    assert "set MLFLOW_TRACKING_URI" in cli("evaluate", "models:/ner@champion", corpus).err
    assert not Path("mlflow.db").exists()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace.rename('moved')}/mlflow.db")
    assert cli("evaluate", "models:/ner@champion", corpus).out == cli("evaluate", WEAK, corpus).out


def test_versions_hold_the_same_weights_once(workspace, finish):
    for number, like in enumerate((WEAK, STRONG, WEAK)):
        finish(number, 0.5, like=like)
    files = [model_folder(f"models:/ner/{n}") / "base/model.safetensors" for n in (1, 2, 3)]
    assert (files[0].samefile(files[1]), files[0].samefile(files[2])) == (False, True)


def test_runs_are_few_and_named_for_what_changed(workspace, finish, monkeypatch):
    finish(1, 0.5, model=None)
    finish(1, 0.5, model=None)
    with monkeypatch.context() as experiment:
        experiment.setenv("DVC_EXP_NAME", "longer")
        finish(2, 0.5, model=None, params={"epochs": 99})
    finish(3, 0.7, model=None, params={"epochs": 3}, dev=[{}])
    runs = store().search_runs(["1"], order_by=["start_time"])
    names = [run.info.run_name for run in runs]
    assert names[::2] == ["first run", "no change", "longer", "train.epochs=3, new data.dev"]
    assert names[1::2] == ["details"] * 4
    last, details = runs[-2:]
    assert last.data.metrics == {"dev.final.f1": 0.7, "dev.overall_f1": 0.7, "seconds": 2}
    assert details.data.tags["mlflow.parentRunId"] == last.info.run_id
    assert details.data.metrics["dev.final.labels.a_b.f1"] == 0.25
    curve = store().get_metric_history(details.info.run_id, "train_fold-1/loss")
    assert [(point.step, point.value) for point in curve] == [(1, 3), (2, 1)]


def test_clean_keeps_the_champion_the_one_before_aliases_and_the_workspaces_model(
    cli, workspace, finish
):
    for number, f1 in enumerate((0.1, 0.2, 0.1, 0.3, 0.1, 0.1, 0.1), 1):
        finish(number, f1)
    store().set_registered_model_alias("ner", "staging", "5")
    store().delete_model_version("ner", "6")
    write_json(Path("artifacts/checkpoints/train_base-0.resume"), "x" * 2000)
    lines = cli("clean").out
    assert "removed ner/1, ner/3" in lines
    assert "2.0 kB" in lines
    assert not Path("artifacts/checkpoints").exists()
    assert versions() == sorted(map(read_json, Path("mlruns").rglob("note.json"))) == [2, 4, 5, 7]
    assert len(list(Path("mlruns").glob("*/*/artifacts/report.html"))) == 7
    assert "Freed 0 bytes" in cli("clean").out
    assert cli("rollback").code == 0
    assert labelled_by(model_folder("models:/ner@champion"), NEW_DEV) == labelled_by(WEAK, NEW_DEV)
    assert "has been removed" in cli("rollback").err
    assert champion() == 2


def test_clean_leaves_a_shared_store_alone_unless_asked(
    cli, workspace, finish, tmp_path, monkeypatch
):
    uri = f"sqlite:///{shutil.move('mlflow.db', tmp_path)}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    for number in (1, 2, 3):
        finish(number, number / 10)
        finish(-number, number / 10, model="theirs")
    assert "left ner/1" in cli("clean").out
    assert len(list(tmp_path.glob("mlruns/**/note.json"))) == 6
    assert "removed ner/1" in cli("clean", "--shared").out
    assert sorted(map(read_json, tmp_path.glob("mlruns/**/note.json"))) == [-3, -2, -1, 2, 3]


def test_clean_keeps_in_dvcs_cache_what_is_named_and_all_of_the_users_data(
    cli, workspace, tmp_path, caplog
):
    from dvc.repo import Repo

    caplog.set_level("ERROR", "dvc")  # It would log to an earlier test's captured output.

    def commit():
        succeed("git", "add", ".")
        succeed("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "A run")

    def train(name):
        Path("toy/name").write_text(f"<{name}>")
        with Repo() as repo:
            repo.reproduce("toy/dvc.yaml")

    def cached():
        texts = [file.decode() for file in contents(workspace / ".dvc/cache/files").values()]
        return {text[1:-1] for text in texts if text.startswith("<")}

    stage = {"cmd": "mkdir model && cp name model", "deps": ["name"], "outs": ["model"]}
    write_json(Path("toy/dvc.yaml"), {"stages": {"train": stage}})
    for name in ("tagged", "old", "committed"):
        Path("labels.txt").write_text(f"<{name} labels>")
        with Repo() as repo:
            repo.add("labels.txt")
        train(name)
        commit()
    succeed("git", "tag", "v1", "HEAD~2")
    train("tried")
    train("locked")
    before = cached()

    shared = shutil.move(".dvc/cache", tmp_path / "cache")
    Path(".dvc/cache").symlink_to(shared)
    assert "others may share it" in cli("clean").out
    Path(".dvc/cache").unlink()
    shutil.move(shared, ".dvc/cache")
    assert cached() == before

    assert cli("clean").code == 0
    assert before - cached() == {"old", "tried"}
    train("tried")  # The run cache still lists it.
    assert Path("toy/model/name").read_text() == "<tried>"


def test_clean_waits_for_a_stage_that_is_running(cli, workspace):
    stage = {"cmd": "echo started && cat", "outs": ["../artifacts/toy"]}
    write_json(Path("toy/dvc.yaml"), {"stages": {"train": stage}})
    write_json(Path("artifacts/checkpoints/train_base-0.resume"), "")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["dvc", "repro", "toy/dvc.yaml"], env=environment(), **pipes) as run:
        next(line for line in run.stdout if line == b"started\n")
        assert "the pipeline is running" in cli("clean").err
    assert Path("artifacts/checkpoints/train_base-0.resume").exists()


def test_a_server_that_fails_costs_two_short_tries_and_a_warning(capsys, monkeypatch):
    timeouts = []

    def answer(request):
        timeouts.append(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"])
        return 503, {}, {}

    with loopback(answer) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("//", "//user:s3cret@"))
        track({}, TrackingSettings())
    warning = capsys.readouterr().err
    assert "warning: MLflow did not record this run" in warning
    assert "s3cret" not in warning
    assert timeouts == ["5", "5"]


def test_a_database_that_is_down_costs_one_pause_and_a_warning(capsys, monkeypatch, tmp_path):
    pauses = []
    monkeypatch.setattr("mlflow.store.db.utils.time.sleep", pauses.append)
    track({}, TrackingSettings(uri=f"sqlite:///{tmp_path}"))
    assert "warning: MLflow did not record this run" in capsys.readouterr().err
    assert len(pauses) == 1
