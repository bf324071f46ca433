"""Runs and models on a real MLflow server."""

import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import requests
from support import change, environment, succeed

import relook
from relook.io import read_documents, read_json

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("plain")]


def test_two_runs_compare_and_the_served_champion_answers_as_the_library(
    plain, copy, servers, registry
):
    better_id = registry.get_model_version_by_alias("relook", "champion").run_id
    blends = read_json(copy / "reports/run.json")["params"]["tune"]["blends"]
    change(copy, "tune", blends=[0.0])
    result = succeed("dvc", "repro", cwd=copy, **servers.variables)
    assert "does not beat the champion" in result.err
    experiment = [registry.get_experiment_by_name("relook").experiment_id]
    worse = registry.search_runs(experiment, "tags.relook.kind = 'pipeline'")[0]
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
    with served("models:/relook@champion", servers) as address:
        assert requests.post(address, json={"inputs": texts}).json() == {"predictions": expected}
        assert requests.post(address, json={"inputs": ["a" * 1_000_001]}).status_code == 400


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
