"""Flows that run every stage where they are started."""

import json
import os

import pytest
from mlflow import MlflowClient
from support import call, change, succeed
from toy import ENDLESS_SEED, assert_closed, await_end, in_mid_stage, kill, toy_workspace

from relook.pipeline.params import read_yaml

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("plain")]


def files(folder):
    """All but what git, DVC and MLflow keep for themselves."""
    kept = (".git", ".dvc", "mlruns", "mlflow.db")
    return {
        file: file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and not file.relative_to(folder).parts[0].startswith(kept)
    }


def test_the_flow_names_a_failure_once(copy, prefect_server):
    (copy / "examples/harbour/knowledge.csv").write_text('a,b,"c\n')
    result = call("relook", "flow", "run", "--local", cwd=copy, **prefect_server.variables)
    assert (result.code, result.ran) == (1, ["plan", "index"])
    assert "error: `dvc repro index` failed: examples/harbour/knowledge.csv, line 1" in result.err
    assert "Traceback" not in result.err


def test_a_sweep_shares_stages_lands_in_mlflow_and_leaves_the_workspace(copy, prefect_server):
    before = files(copy)
    grid = ["tune.blends=[0.3,0.5,0.7,1.0],[0.4]", "seed=13"]
    variables = prefect_server.variables | {"GIT_CONFIG_GLOBAL": os.devnull}
    result = succeed("relook", "flow", "sweep", "--local", *grid, cwd=copy, **variables)
    points = [json.loads(line) for line in result.out.splitlines()]
    assert result.ran == ["plan", "report", "plan", "tune", "package", "evaluate", "report"]
    assert files(copy) == before
    experiments = succeed("dvc", "exp", "list", cwd=copy).out
    store = MlflowClient(f"sqlite:///{copy}/mlflow.db")
    everything = [store.get_experiment_by_name("relook").experiment_id]
    for point, blends in zip(points, ("[0.3, 0.5, 0.7, 1.0]", "[0.4]"), strict=True):
        assert point["experiment"] in experiments
        (run,) = store.search_runs(everything, f"run_name = '{point['experiment']}'")
        assert run.data.params["tune.blends"] == blends
        assert run.data.metrics["dev.final.f1"] == point["dev_final_f1"]
        assert run.info.artifact_uri.startswith(str(copy / "mlruns"))
        assert "report.html" in [file.path for file in store.list_artifacts(run.info.run_id)]


def test_a_sweep_reads_the_users_files_and_its_winner_can_be_applied(tmp_path, prefect_server):
    inputs = ["numbers", "data/ignored", "untracked", "../outside", "pile/by_dvc", "staged"]
    folder = toy_workspace(tmp_path / "toy", "../../store", inputs)
    for power, name in enumerate(inputs, 1):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"{10**power}\n")
    succeed("dvc", "add", "pile", cwd=folder)
    succeed("git", "add", "staged", "pile.dvc", cwd=folder)
    change(folder, "train", epochs=77)
    before = files(tmp_path / "toy")
    sweep = ["relook", "flow", "sweep", "--local", "seed=2,3"]
    result = succeed(*sweep, cwd=folder, **prefect_server.variables)
    points = [json.loads(line) for line in result.out.splitlines()]
    assert [(p["dev_base_f1"], p["dev_final_f1"]) for p in points] == [(2, 1111110), (3, 1111110)]
    assert files(folder) == before
    succeed("dvc", "exp", "apply", points[0]["experiment"], cwd=folder)
    settings = read_yaml(folder / "params.yaml")
    assert (settings["seed"], settings["train"]["epochs"]) == (2, 77)
    assert all(files(folder)[folder / n] == before[folder / n] for n in inputs if ".." not in n)
    assert not any(file.is_symlink() for file in folder.rglob("*"))
    succeed("dvc", "status", "--quiet", cwd=folder)


def test_a_killed_sweep_changes_nothing(tmp_path, prefect_server):
    folder = toy_workspace(tmp_path / "toy", tmp_path / "store")
    succeed("dvc", "repro", cwd=folder)
    before = files(folder)
    sweep = ["sweep", "--local", f"seed={ENDLESS_SEED}"]
    with in_mid_stage(folder, *sweep, **prefect_server.variables) as processes:
        kill(processes)
    assert files(folder) == before


def test_sigterm_ends_a_flow_with_its_stage_and_its_temporary_server(tmp_path, capfd):
    folder = toy_workspace(tmp_path / "toy", tmp_path / "store", seed=ENDLESS_SEED)
    with in_mid_stage(folder, "run") as processes:
        processes[0].terminate()
        await_end(processes)
        assert processes[0].wait() != 0
    (tmp_path / "pid").unlink()
    capfd.readouterr()
    with in_mid_stage(folder, "sweep", "train.epochs=1,2") as processes:
        (server,) = (process for process in processes if "uvicorn" in process.cmdline())
        kill([server])  # A signal to the whole group may end it first.
        processes[0].terminate()
        await_end(processes)
    assert "Prefect's server could not be told" in capfd.readouterr().err


def test_the_scripts_prefect_answers_neither_strangers_nor_other_sites(prefect_server):
    assert_closed(prefect_server)
    assert (prefect_server.folder / "env").stat().st_mode & 0o077 == 0
