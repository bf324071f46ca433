"""Runs and models on a real MLflow server."""

import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import requests
from support import change, environment, succeed

import relook
from relook.storage import read_documents, read_json

pytestmark = pytest.mark.services


def test_two_runs_compare_and_the_served_champion_answers_as_the_library(copy, servers, registry):
    def champion():
        return registry.get_model_version_by_alias("served", "champion").version

    change(copy, "tracking", experiment="compared", model="served")
    blends = read_json(copy / "reports/run.json")["params"]["tune"]["blends"]
    for tried in ([0.0], blends):
        change(copy, "tune", blends=tried)
        succeed("dvc", "repro", cwd=copy, **servers.variables)
    experiment = [registry.get_experiment_by_name("compared").experiment_id]
    better, worse = registry.search_runs(
        experiment, "tags.relook.kind = 'pipeline'", order_by=["metrics.`dev.final.f1` DESC"]
    )
    assert better.data.metrics.keys() == worse.data.metrics.keys()
    differences = better.data.params.items() - worse.data.params.items()
    assert differences == {("tune.blends", str(blends))}
    assert better.data.tags["sha256.data.dev"] == worse.data.tags["sha256.data.dev"]
    head = succeed("git", "rev-parse", "HEAD", cwd=copy).out.strip()
    assert better.data.tags["mlflow.source.git.commit"].startswith(head)
    assert "report.html" in {file.path for file in registry.list_artifacts(better.info.run_id)}
    assert champion() == "2"

    texts = [document.text for document in read_documents(copy / "artifacts/corpus/test.jsonl")]
    texts = [*texts[:40], "", "青岚市 😀 <b>"]
    expected = [d.to_dict() for d in relook.load(copy / "artifacts/model").predict(texts)]
    with served("models:/served@champion", servers) as address:
        assert requests.post(address, json={"inputs": texts}).json() == {"predictions": expected}
        assert requests.post(address, json={"inputs": ["a" * 1_000_001]}).status_code == 400

    succeed("relook", "rollback", cwd=copy, **servers.variables)
    assert champion() == "1"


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
