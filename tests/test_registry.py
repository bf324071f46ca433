"""The champion alias, in a local MLflow store."""

import os
import shutil

import pytest
from support import ROOT, loopback

import relook
from relook.errors import RelookError
from relook.io import write_records
from relook.pipeline.mlflow.champion import challenge, roll_back
from relook.pipeline.mlflow.registry import register
from relook.pipeline.mlflow.runs import track
from relook.pipeline.mlflow.store import mlflow_client
from relook.pipeline.workspace import create_workspace
from relook.settings import TrackingSettings

TEXT = "Ashvale 青岚市 sailed"


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mlflow_client(TrackingSettings(uri=f"sqlite:///{tmp_path}/mlflow.db"), "") as client:
        yield client


def test_the_champion_moves_only_to_a_better_model_and_back(cli, client, folders, tmp_path):
    def enter(number, f1, dev="dev", like=folders / "marginal"):
        model = shutil.copytree(like, tmp_path / str(number), dirs_exist_ok=True)
        (model / "note").write_text(str(number))
        version = register(
            client, "ner", model, tmp_path / "train", client.create_run("0").info.run_id
        )
        challenge(client, version, model, tmp_path / dev, f1)
        return champion()

    def champion():
        return int(client.get_model_version_by_alias("ner", "champion").version)

    def labelled_by(model, text):
        entities = relook.load(model).predict(text)[0].entities
        return {
            "text": text,
            "entities": [{"start": e.start, "end": e.end, "label": e.label} for e in entities],
        }

    # The champion is perfect on its own long training text, and the other model on the new text.
    other = ROOT / "tests/stored/model-5"
    seen = labelled_by(folders / "marginal", TEXT * 20)
    write_records(tmp_path / "train", [seen])
    write_records(tmp_path / "dev", [{"text": "other", "entities": []}])
    write_records(
        tmp_path / "new-dev", [seen, labelled_by(other, "Captain Tamton signed the log .")]
    )

    assert [enter(1, 0.5), enter(2, 0.5), enter(3, 0.6)] == [1, 1, 3]
    assert [enter(4, 0.9, "new-dev"), enter(5, 0.1, "new-dev", like=other)] == [3, 5]
    create_workspace(tmp_path, {"tracking.model": "ner"})
    assert [(cli("rollback").code, champion()) for _ in range(2)] == [(0, 3), (0, 1)]
    assert enter(3, 0.6) == 1
    assert len(client.search_model_versions()) == 5
    with pytest.raises(RelookError, match="replaced no earlier champion"):
        roll_back(client, "ner")
    with pytest.raises(RelookError, match="has no champion"):
        roll_back(client, "other")


def test_registering_shows_no_advice_about_our_own_type_hints(client, folders, tmp_path, recwarn):
    write_records(tmp_path / "train", [{"text": TEXT, "entities": []}])
    run = client.create_run("0").info.run_id
    register(client, "ner", folders / "marginal", tmp_path / "train", run)
    assert [str(one.message) for one in recwarn if "type hint" in str(one.message)] == []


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
