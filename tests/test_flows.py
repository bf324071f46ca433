"""What the flows do without a server. tests/services runs them."""

import shutil

import pytest
from support import ROOT, change, succeed

from relook.errors import RelookError
from relook.io import write_json
from relook.pipeline.params import changed_params, parse_grid, read_yaml
from relook.pipeline.plan import plan_stage, workspace_settings
from relook.pipeline.prefect import coordinator, job, worker
from relook.pipeline.prefect.claim import in_workspace
from relook.pipeline.prefect.graph import inputs_first, read_stages
from relook.pipeline.prefect.job import _check_plan
from relook.pipeline.prefect.sweep import grid_points
from relook.pipeline.workspace import create_workspace


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    create_workspace(tmp_path / "workspace", {"folds": [0, 1]})
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path / "workspace"


def test_tasks_come_from_dvc_yaml(workspace):
    graph = workspace / "dvc.yaml"
    own = "  own: {cmd: 'true', deps: [artifacts/model], meta: {pool: gpu}}\n"
    graph.write_text(graph.read_text().replace("stages:\n", f"stages:\n{own}"))
    stages = {stage.name: stage for stage in read_stages()}
    assert stages["own"].upstream == ["package"]
    assert {"plan", "prepare", "train_fold@1"} <= set(stages["sample@1"].upstream)
    assert {*stages["sample@1"].upstream} - {*stages["sample@1"].cached_upstream} == {"plan"}
    assert [stages[name].on_gpu for name in ("own", "sample@1", "package")] == [True, True, False]
    stages = {stage.name: stage for stage in inputs_first(list(stages.values()))}
    assert "index" in stages["train_fold@0"].upstream
    order = list(stages)
    assert all(order.index(e) < order.index(s.name) for s in stages.values() for e in s.upstream)


def test_a_grid_is_every_combination():
    assert grid_points(parse_grid(["seed=1, 2", "folds=[0,1,2]", "train.learning_rate=5e-5"])) == [
        {"seed": seed, "folds": [0, 1, 2], "train.learning_rate": 5e-5} for seed in (1, 2)
    ]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        (["sede=1"], "Did you mean seed"),
        (["fusion.alpha=0.1,2"], "fusion.alpha is 2"),
        (["seed"], "cannot read the values of seed"),
        (["folds=[0,1"], "cannot read the values of folds"),
        (["seed=1", "seed=2"], "seed twice"),
        ([f"{key}={'1,' * 40}" for key in ("seed", "train.epochs")], "1,600 points"),
    ],
)
def test_a_wrong_grid_is_refused_before_anything_runs(cli, workspace, grid, cause):
    assert cause in cli("flow", "sweep", *grid).err
    assert not (workspace / "artifacts").exists()


def test_the_coordinator_cannot_run_a_gpu_stage_that_is_not_cached(workspace):
    (workspace / "dvc.yaml").write_text("stages: {own: {cmd: touch ran, outs: [ran]}}")
    with pytest.raises(RelookError):
        coordinator._restore(*read_stages())
    assert not (workspace / "ran").exists()
    succeed("dvc", "repro")
    coordinator._restore(*read_stages())


def test_settings_that_a_killed_sweep_of_the_last_release_put_aside_are_named(workspace, cli):
    kept = workspace / ".dvc/tmp/relook/before-sweep/params.yaml"
    kept.parent.mkdir(parents=True)
    kept.write_text("seed: 7")
    for command in (["run"], ["check"], ["flow", "run"]):
        assert "Yours are in .dvc/tmp/relook/before-sweep" in cli(*command).err
    assert kept.read_text() == "seed: 7"


def test_the_checkout_ignores_its_lock_and_a_workspace_versions_its_own(cli, workspace):
    (workspace / "dvc.lock").write_text("schema: '2.0'\nstages: {}\n")
    assert "dvc.lock" in succeed("git", "status", "--porcelain").out
    for name in (".gitignore", ".dvc/config"):
        shutil.copy(ROOT / name, name)
    assert "dvc.lock" not in succeed("git", "status", "--porcelain").out
    assert read_stages()  # DVC accepts that.
    for command in (["sweep", "seed=1"], ["deploy"]):
        said = cli("flow", *command).err
        assert "Make a workspace with `relook init DIR`" in said
        assert "Traceback" not in said


def test_two_flows_never_share_a_workspace():
    with in_workspace(), pytest.raises(RelookError, match="another flow"), in_workspace():
        pass


def test_a_gpu_worker_refuses_a_workspace_that_is_not_a_fresh_clone(tmp_path):
    with pytest.raises(RelookError, match="dvc remote add"):
        worker.run_worker("gpu", "0")
    succeed("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    with pytest.raises(RelookError, match="not a fresh clone"):
        worker.run_worker("gpu", "0")


def test_a_gpu_worker_needs_its_gpu_unless_it_is_asked_for_the_cpu(workspace, monkeypatch):
    succeed("dvc", "remote", "add", "--default", "store", workspace / "store")
    succeed("git", "add", ".")
    succeed("git", "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "--message=a")
    succeed("git", "clone", ".", "../clone")
    monkeypatch.chdir("../clone")
    monkeypatch.setattr(worker, "_supervise", lambda _, environment: environment)
    with pytest.raises(RelookError, match=r"cannot use GPU 99 .* --device cpu"):
        worker.run_worker("gpu", "99")
    assert worker.run_worker("gpu", "cpu")["CUDA_VISIBLE_DEVICES"] == ""


@pytest.mark.parametrize("left_over", [[], ["0", "1"]])
def test_a_worker_holds_the_samples_of_no_fold_that_is_unlisted(workspace, monkeypatch, left_over):
    for fold in left_over:
        (workspace / "artifacts/samples" / fold).mkdir(parents=True)
    graph = (workspace / "dvc.yaml").read_text()
    params = changed_params(workspace / "params.yaml", {"folds": []})
    monkeypatch.setattr(job, "dvc", lambda *_: None)
    monkeypatch.setattr(job, "require_gpu", lambda _: None)
    job.do_job(
        job.Job(
            stage="tune", upstream=[], commit=None, params=params, graph=graph, lock="", plans={}
        )
    )
    assert [path.name for path in (workspace / "artifacts/samples").iterdir()] == ["none"]


def test_a_worker_with_other_code_refuses_the_stage(workspace):
    plan = plan_stage("train_fold", workspace_settings())
    write_json(workspace / "artifacts/plan/train_fold.json", plan)
    _check_plan("train_fold")
    plan["code"]["relook.training.loop"] = "other"
    write_json(workspace / "artifacts/plan/train_fold.json", plan)
    with pytest.raises(RelookError, match="other code for train_fold"):
        _check_plan("train_fold")


@pytest.mark.parametrize(
    ("section", "values", "cause"),
    [
        ("knowledge", {"source": "opensearch", "url": "https://u:s3cret@h"}, "holds a password"),
        ("knowledge", {"source": "opensearch", "url": "u:s3cret@h:9200"}, "a plain address"),
        ("knowledge", {"source": "opensearch", "url": "http://h?key=s3cret"}, "a plain address"),
        ("tracking", {"uri": "postgresql://u:s3/cret@h/db"}, "holds a password"),
        ("tracking", {"uri": "postgresql://h/db?Password=s3cret"}, "holds a password"),
        ("knowledge", {"source": "elasticsearch"}, "no url"),
        ("knowledge", {"url": "http://h"}, "Set the source"),
        ("knowledge", {"source": "web", "url": "http://h"}, "has files"),
        ("knowledge", {"index": "a,*"}, "knowledge.index"),
    ],
)
def test_a_wrong_address_is_refused_unrepeated(cli, workspace, section, values, cause):
    change(workspace, section, **values)
    message = cli("run").err
    assert cause in message
    assert "cret" not in message


def test_compose_publishes_ports_on_loopback_only():
    services = read_yaml(ROOT / "infra/compose.yaml")["services"].values()
    hosts = {port.partition(":")[0] for service in services for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}
