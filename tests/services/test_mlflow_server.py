"""Runs and models on a real MLflow server."""

import os
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests
from support import ROOT, change, environment, succeed

import relook
from relook.io import read_documents, read_json, write_json
from relook.pipeline.mlflow.download import model_folder
from relook.pipeline.mlflow.registry import register
from relook.pipeline.params import read_yaml
from relook.pipeline.workspace import create_workspace

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("plain")]


def test_two_runs_compare_and_the_served_champion_answers_as_the_library(
    plain, copy, servers, registry
):
    name = read_yaml(copy / "params.yaml")["tracking"]["model"]
    better_id = registry.get_model_version_by_alias(name, "champion").run_id
    blends = read_json(copy / "reports/run.json")["params"]["tune"]["blends"]
    change(copy, "tune", blends=[0.0])
    result = succeed("dvc", "repro", cwd=copy, **servers.variables)
    assert "does not beat the champion" in result.err
    experiment = [registry.get_experiment_by_name("relook").experiment_id]
    worse = registry.search_runs(experiment, f"tags.relook.model = '{name}'")[0]
    assert worse.info.run_name == "tune.blends=[0.0]"
    better = registry.get_run(better_id)
    assert better.data.metrics["dev.final.f1"] > worse.data.metrics["dev.final.f1"]
    assert better.data.metrics.keys() == worse.data.metrics.keys()
    differences = better.data.params.items() - worse.data.params.items()
    assert differences == {("tune.blends", str(blends))}
    assert better.data.tags["sha256.data.dev"] == worse.data.tags["sha256.data.dev"]
    head = succeed("git", "rev-parse", "HEAD", cwd=copy).out.strip()
    assert better.data.tags["mlflow.source.git.commit"].startswith(head)
    assert "report.html" in {file.path for file in registry.list_artifacts(better.info.run_id)}

    texts = [document.text for document in read_documents(copy / "artifacts/corpus/test.jsonl")]
    texts = [*texts[:40], "", "青岚市 😀 <b>"]
    expected = [d.to_dict() for d in relook.load(plain / "artifacts/model").predict(texts)]
    with served(f"models:/{name}@champion", servers) as address:
        assert requests.post(address, json={"inputs": texts}).json() == {"predictions": expected}
        assert requests.post(address, json={"inputs": ["a" * 1_000_001]}).status_code == 400


def test_a_servers_versions_are_downloaded_once_and_removed_only_on_request(
    cli, servers, registry, tmp_path, monkeypatch
):
    create_workspace(tmp_path, {"tracking.model": "kept", "tracking.uri": registry.tracking_uri})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RELOOK_MODEL_CACHE", str(tmp_path / "downloads"))
    model = shutil.copytree(ROOT / "tests/stored/model-5", tmp_path / "model")
    runs = [registry.create_run("0").info.run_id for _ in range(3)]
    for number, run in enumerate(runs, 1):
        write_json(model / "note.json", number)
        register(registry, "kept", model, Path(os.devnull), run)
    registry.set_registered_model_alias("kept", "champion", "3")

    old, champion = map(model_folder, ("models:/kept/1", "models:/kept@champion"))
    assert [read_json(folder / "note.json") for folder in (old, champion)] == [1, 3]
    assert relook.load(champion).labels == relook.load(model).labels
    (champion / "seen").touch()
    assert (model_folder("models:/kept/3") / "seen").exists()

    assert "left kept/1" in cli("clean").out
    assert (old.exists(), champion.exists()) == (False, True)
    assert all(registry.list_artifacts(run) for run in runs)
    assert "removed kept/1" in cli("clean", "--shared").out
    assert [bool(registry.list_artifacts(run)) for run in runs] == [False, True, True]


@contextmanager
def served(model, servers):
    command = ["mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    command += ["--host", "127.0.0.1", "--port", str(servers.spare_port)]
    address = f"http://127.0.0.1:{servers.spare_port}"
    with psutil.Popen(command, env=environment(**servers.variables), cwd=servers.folder) as server:
        try:
            while not answers(f"{address}/ping"):
                assert server.poll() is None
                time.sleep(0.5)
            yield f"{address}/invocations"
        finally:
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def answers(address):
    with suppress(requests.ConnectionError):
        return requests.get(address).ok
    return False
