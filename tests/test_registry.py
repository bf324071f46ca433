"""The champion alias, in a local MLflow store."""

import shutil
import threading

import pytest
from support import loopback

import relook
from relook.errors import RelookError
from relook.settings import TrackingSettings
from relook.storage import write_records
from relook.tracking.champion import challenge, roll_back
from relook.tracking.registry import register
from relook.tracking.runs import track
from relook.tracking.store import mlflow_client

TEXT = "Ashvale 青岚市 sailed"


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mlflow_client(TrackingSettings(uri=f"sqlite:///{tmp_path}/mlflow.db"), "") as client:
        yield client


def test_the_champion_moves_only_to_a_better_model_and_back(client, folders, tmp_path):
    def enter(number, f1, dev="dev"):
        model = shutil.copytree(folders / "marginal", tmp_path / str(number), dirs_exist_ok=True)
        (model / "note").write_text(str(number))
        version = register(client, "ner", model, client.create_run("0").info.run_id)
        challenge(client, version, tmp_path / dev, f1)
        return champion()

    def champion():
        return int(client.get_model_version_by_alias("ner", "champion").version)

    write_records(tmp_path / "dev", [{"text": "other", "entities": []}])
    # On this dev set the champion is perfect, whatever it scored on its own.
    (predicted,) = relook.load(folders / "marginal").predict(TEXT)
    entities = [{"start": e.start, "end": e.end, "label": e.label} for e in predicted.entities]
    write_records(tmp_path / "new-dev", [{"text": TEXT, "entities": entities}])

    assert [enter(1, 0.5), enter(2, 0.5), enter(3, 0.6)] == [1, 1, 3]
    assert enter(4, 0.9, dev="new-dev") == 3
    roll_back(client, "ner")
    assert [champion(), enter(3, 0.6)] == [1, 1]
    assert len(client.search_model_versions()) == 4
    with pytest.raises(RelookError, match="replaced no earlier champion"):
        roll_back(client, "ner")
    with pytest.raises(RelookError, match="has no champion"):
        roll_back(client, "other")


@pytest.mark.parametrize("fault", ["silent", "failing"])
def test_a_store_that_is_down_costs_a_warning_without_its_password(capsys, monkeypatch, fault):
    requests, never = [], threading.Event()

    def answer(request):
        requests.append(request)
        return never.wait() if fault == "silent" else (503, {}, {})

    with loopback(answer) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("//", "//user:s3cret@"))
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        track({}, TrackingSettings())
        never.set()
    warning = capsys.readouterr().err
    assert "warning: MLflow did not record this run" in warning
    assert "s3cret" not in warning
    assert len(requests) == 2
