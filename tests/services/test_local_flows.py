"""Flows that run every stage where they are started."""

import json
import os

import pytest
from support import call, succeed

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("plain")]


def test_the_flow_runs_locally_with_no_server_and_names_a_failure_once(copy):
    (copy / "examples/harbour/knowledge.csv").write_text('a,b,"c\n')
    result = call("relook", "flow", "run", cwd=copy)
    assert (result.code, result.ran) == (1, ["plan", "index"])
    assert "error: `dvc repro index` failed: examples/harbour/knowledge.csv, line 1" in result.err
    assert "Traceback" not in result.err


def test_a_sweep_shares_stages_lands_in_mlflow_and_leaves_the_workspace(copy, servers, registry):
    def state():
        patterns = ("*.yaml", "dvc.lock", "reports/**/*.*", "artifacts/model/model.json")
        return {file: file.read_bytes() for pattern in patterns for file in copy.glob(pattern)}

    before = state()
    grid = ["tune.blends=[0.3,0.5,0.7,1.0],[0.4]", "seed=13"]
    result = succeed(
        "relook",
        "flow",
        "sweep",
        "--local",
        *grid,
        cwd=copy,
        GIT_CONFIG_GLOBAL=os.devnull,
        **servers.variables,
    )
    points = [json.loads(line) for line in result.out.splitlines()]
    assert result.ran == ["plan", "report", "plan", "tune", "package", "evaluate", "report"]
    assert state() == before
    experiments = succeed("dvc", "exp", "list", cwd=copy).out
    everything = [registry.get_experiment_by_name("relook").experiment_id]
    for point, blends in zip(points, ("[0.3, 0.5, 0.7, 1.0]", "[0.4]"), strict=True):
        assert point["experiment"] in experiments
        (run,) = registry.search_runs(everything, f"run_name = '{point['experiment']}'")
        assert run.data.params["tune.blends"] == blends
        assert run.data.metrics["dev.final.f1"] == point["dev_final_f1"]
