"""The pipeline on a schedule, with two workers, on the servers of infra/compose.yaml."""

import json
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
import requests
from compose import SCRIPT, infra
from support import ROOT, call, succeed
from toy import ENDLESS_SEED, assert_closed, await_end, in_mid_stage, kill, toy_workspace, wait_for

from relook.io import read_json
from relook.pipeline.params import read_yaml

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("prefect")]
REMOTE = "s3://relook"
GPU_STAGES = {
    f"{name}{fold}"
    for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items()
    if stage.get("do", stage).get("meta", {}).get("pool") == "gpu"
    for fold in (("@0", "@1") if "foreach" in stage else ("",))
}


@pytest.fixture(scope="module")
def servers(stack):
    return stack


def api(servers, path, method="POST", **body):
    login = tuple(servers.variables["PREFECT_API_AUTH_STRING"].split(":"))
    address = f"{servers.variables['PREFECT_API_URL']}/{path}"
    response = requests.request(method, address, json=body or None, auth=login)
    response.raise_for_status()
    return response.json() if response.content else None


def tree(servers, worker):
    top = infra.running(servers.folder, worker)
    return [top, *top.children(recursive=True)]


def stages_run_by(servers, worker):
    return call("cat", servers.folder / f"{worker}.log").ran


@pytest.fixture(scope="module")
def scheduled(servers, new_workspace, tmp_path_factory):
    """A run that the schedule starts, and in which a worker dies in mid-fold."""
    folder, checkpoints = new_workspace(REMOTE), tmp_path_factory.mktemp("checkpoints")
    variables = servers.variables | {
        "RELOOK_CHECKPOINTS": str(checkpoints),
        "PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")),
    }

    def runs(*states):
        wanted = {"state": {"type": {"any_": states}}}
        return api(servers, "flow_runs/filter", flow_runs=wanted, sort="START_TIME_ASC")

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

    start = [sys.executable, SCRIPT, "workers", servers.folder, folder, *["--device=cpu"] * 2]
    succeed("relook", "flow", "deploy", "--cron", "* * * * *", cwd=folder, **variables)
    succeed(*start, **variables)
    stage, worker = wait_for(victim, pause=0.02, explain=what_is_left)
    kill(tree(servers, worker))
    succeed(*start, **variables)
    (ended, *_) = wait_for(lambda: pipeline_runs("COMPLETED", "FAILED", "CRASHED"), 900)
    succeed("relook", "flow", "deploy", "--cron", "", cwd=folder, **variables)
    wait_for(lambda: not unfinished(), seconds=300, explain=what_is_left)
    yield SimpleNamespace(
        folder=folder,
        variables=variables,
        ended=ended,
        killed=stage,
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


def test_an_empty_cron_removes_the_schedule(scheduled, servers):
    assert api(servers, "deployments/name/relook-pipeline/scheduled", "GET")["schedules"] == []


def test_the_model_is_registered_in_mlflow(scheduled, registry):
    (model,) = registry.search_registered_models()
    assert "champion" in model.aliases


def test_a_later_run_picks_up_new_data_and_reruns_only_what_is_stale(scheduled, servers):
    with (scheduled.folder / "examples/harbour/test.conll").open("a") as corpus:
        corpus.write("\nAshvale\tB-PLACE\n")
    command = ["prefect", "deployment", "run", "relook-pipeline/scheduled", "--watch"]
    succeed(*command, "--watch-interval", "1", **scheduled.variables)
    again = {
        s for w, before in scheduled.ran.items() for s in stages_run_by(servers, w)[len(before) :]
    }
    assert {"prepare", "evaluate"} <= again
    assert again & GPU_STAGES == {"evaluate"}


def test_a_sweep_uses_the_workers_and_sigterm_stops_its_stage_there(scheduled, servers, tmp_path):
    folder = toy_workspace(tmp_path / "toy", REMOTE)
    for clone in servers.folder.glob("gpu-?"):
        (clone / "toy.py").write_bytes((folder / "toy.py").read_bytes())
    grid = f"seed=2,{ENDLESS_SEED}"
    with in_mid_stage(folder, "sweep", grid, **scheduled.variables) as processes:
        assert processes[-1].cwd().startswith(str(servers.folder / "gpu-"))
        processes[0].terminate()
        await_end(processes)
    (_, finished) = json.loads(succeed("dvc", "exp", "show", "--json", cwd=folder).out)
    (point,) = (each["revs"][0]["data"] for each in finished["experiments"])
    assert point["metrics"]["reports/metrics.json"]["data"]["dev"]["base"]["f1"] == 2


def test_a_lease_outlasts_a_restart_of_prefect(servers):
    api(servers, "v2/concurrency_limits/", name="one", limit=1)
    lease = api(servers, "v2/concurrency_limits/increment-with-lease", names=["one"], slots=1)
    servers.restart_prefect()
    api(servers, f"v2/concurrency_limits/leases/{lease['lease_id']}/renew", lease_duration=60)
    assert api(servers, "v2/concurrency_limits/one", "GET")["active_slots"] == 1


def test_prefect_answers_neither_strangers_nor_other_sites(servers):
    assert_closed(servers)
