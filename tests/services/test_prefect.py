"""The pipeline on a schedule, with two workers."""

import json
import time
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
import requests
from support import call, succeed

from relook.io import read_json

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("prefect")]
GPU_STAGES = {
    *("train_base", "train_fold@0", "train_fold@1", "sample@0", "sample@1"),
    *("train_fusion", "tune", "evaluate"),
}


@pytest.fixture(scope="module")
def servers(prefect_servers):
    return prefect_servers


def wait_for(condition, seconds=600, pause=1, explain=str):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(pause)
    return result


def tree(servers, worker):
    top = psutil.Process(json.loads((servers.folder / f"{worker}.pid").read_text())[0])
    return [top, *top.children(recursive=True)]


def kill(processes):
    for signal in (psutil.Process.suspend, psutil.Process.kill):  # None sees another die.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                signal(process)


def stages_run_by(servers, worker):
    return call("cat", servers.folder / f"{worker}.log").ran


@pytest.fixture(scope="module")
def scheduled(servers, new_workspace, tmp_path_factory):
    """A run that the schedule starts, and in which a worker dies in mid-fold."""
    folder, checkpoints = new_workspace(), tmp_path_factory.mktemp("checkpoints")
    variables = servers.variables | {
        "RELOOK_CHECKPOINTS": str(checkpoints),
        "PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")),
    }

    def runs(*states):
        wanted = {"flow_runs": {"state": {"type": {"any_": states}}}, "sort": "START_TIME_ASC"}
        return requests.post(f"{variables['PREFECT_API_URL']}/flow_runs/filter", json=wanted).json()

    def pipeline_runs(*states):
        return [run for run in runs(*states) if not run["parent_task_run_id"]]

    def unfinished():
        return runs("SCHEDULED", "PENDING", "RUNNING")

    def what_is_left():
        left = [f"{r['name']} {r['state_name']} {r['expected_start_time']}" for r in unfinished()]
        return "\n".join([*left, (servers.folder / "control.log").read_text()[-3000:]])

    def victim():
        for state in checkpoints.glob("train_fold@*.resume"):
            stage = state.name.partition("-")[0]
            (worker,) = (w for w in ("gpu-0", "gpu-1") if stage in stages_run_by(servers, w))
            return stage, worker
        return None

    start = [*servers.script, "workers", servers.folder, folder, "--device", "0", "--device", "1"]
    succeed("relook", "flow", "deploy", "--cron", "* * * * *", cwd=folder, **variables)
    succeed(*start, **variables)
    stage, worker = wait_for(victim, pause=0.02)
    devices = {tree(servers, w)[1].environ()["CUDA_VISIBLE_DEVICES"] for w in ("gpu-0", "gpu-1")}
    kill(tree(servers, worker))
    succeed(*start, **variables)
    (ended, *_) = wait_for(lambda: pipeline_runs("COMPLETED", "FAILED", "CRASHED"))
    succeed("relook", "flow", "deploy", "--cron", "", cwd=folder, **variables)
    wait_for(lambda: not unfinished(), seconds=300, explain=what_is_left)
    yield SimpleNamespace(
        folder=folder,
        variables=variables,
        ended=ended,
        killed=stage,
        devices=devices,
        crashed=[run["name"] for run in runs("CRASHED")],
        cancelled=pipeline_runs("CANCELLED"),
        ran={name: stages_run_by(servers, name) for name in ("control", "gpu-0", "gpu-1")},
    )
    for name in ("control", "gpu-0", "gpu-1"):
        kill(tree(servers, name))


def test_a_scheduled_run_on_two_workers_gives_the_metrics_of_dvc_repro(
    scheduled, shared_metrics, new_workspace
):
    assert (scheduled.ended["state_type"], scheduled.ended["auto_scheduled"]) == ("COMPLETED", True)
    expected = shared_metrics
    if not expected.is_file():
        expected = (plain := new_workspace()) / "reports/metrics.json"
        succeed("dvc", "repro", "evaluate", cwd=plain)
    assert read_json(scheduled.folder / "reports/metrics.json") == read_json(expected)
    assert scheduled.ran["gpu-0"] and scheduled.ran["gpu-1"]
    assert scheduled.devices == {"0", "1"}


def test_after_a_kill_only_the_killed_fold_runs_again_from_its_last_epoch(scheduled, servers):
    assert scheduled.crashed == [scheduled.killed]
    on_workers = Counter(scheduled.ran["gpu-0"] + scheduled.ran["gpu-1"])
    assert on_workers == Counter([*GPU_STAGES, scheduled.killed])
    logs = "".join(file.read_text() for file in servers.folder.glob("gpu-*.log"))
    assert logs.count(f"fold {scheduled.killed[-1]}: resuming after epoch") == 1
    assert logs.count(f"fold {scheduled.killed[-1]}: epoch 1/") <= 1


def test_the_coordinator_never_trains_and_runs_never_overlap(scheduled):
    assert set(scheduled.ran["control"]).isdisjoint(GPU_STAGES)
    assert "prepare" in scheduled.ran["control"]
    assert scheduled.cancelled


def test_an_empty_cron_removes_the_schedule(scheduled):
    api = scheduled.variables["PREFECT_API_URL"]
    deployment = requests.get(f"{api}/deployments/name/relook-pipeline/scheduled").json()
    assert deployment["schedules"] == []


def test_a_later_run_picks_up_new_data_and_reruns_only_what_is_stale(scheduled, servers):
    with (scheduled.folder / "examples/harbour/test.conll").open("a") as corpus:
        corpus.write("\nAshvale\tB-PLACE\n")
    command = ["prefect", "deployment", "run", "relook-pipeline/scheduled", "--watch"]
    succeed(*command, "--watch-interval", "1", **scheduled.variables)
    again = {
        s for w, before in scheduled.ran.items() for s in stages_run_by(servers, w)[len(before) :]
    }
    assert again == {"plan", "prepare", "evaluate", "report"}
