"""Edits during a run, bad input, signals and kills lose nothing and misfile nothing."""

import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import psutil
import pytest
from ruamel.yaml import YAML
from support import change, environment, repro, succeed
from workspaces import configure, contents


@contextmanager
def running(*command, cwd, until, **options):
    """The command's process, once it has written `until` to standard error."""
    options |= {"cwd": cwd, "env": environment(), "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, **options) as process:
        next(line for line in process.stderr if until in line)
        yield process


def test_settings_edited_during_training_do_not_get_its_result(copy):
    change(copy, "train", epochs=12)
    locked = YAML().load(copy / "dvc.lock")["stages"]["train_base"]
    with running("dvc", "repro", "train_base", cwd=copy, until="epoch 1/12") as process:
        change(copy, "train", epochs=1)
        assert "`train` in params.yaml changed while train_base ran" in process.stderr.read()
    assert process.returncode != 0
    assert YAML().load(copy / "dvc.lock")["stages"]["train_base"] == locked
    assert "epoch 1/1" in succeed("dvc", "repro", "train_base", cwd=copy).err
    change(copy, "train", epochs=12)
    assert "resuming after epoch" in succeed("dvc", "repro", "train_base", cwd=copy).err


def test_an_encoder_edited_and_put_back_during_training_gets_no_result(copy, tiny_encoder):
    config = shutil.copytree(tiny_encoder, copy / "encoder") / "config.json"
    configure(copy, {"encoder.name": "encoder", "train.epochs": 12})
    with running("dvc", "repro", "train_base", cwd=copy, until="epoch 1/12") as process:
        original = config.read_text()
        config.write_text(original + " ")
        config.write_text(original)
        assert "encoder changed while train_base ran" in process.stderr.read()
    assert process.returncode != 0
    assert list(copy.glob("artifacts/checkpoints/*")) == []


def test_a_setting_that_a_stage_does_not_read_may_be_edited_while_it_runs(copy):
    change(copy, "train", epochs=6)
    with running("dvc", "repro", "train_base", cwd=copy, until="epoch 1/6") as process:
        change(copy, "tune", min_precision=0.5)
        process.stderr.read()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("stage", "name"),
    [("prepare", "train.conll"), ("index", "knowledge.csv")],
)
def test_a_file_edited_between_stages_is_not_filed_as_the_one_planned(copy, stage, name):
    file = copy / "examples/harbour" / name
    planned = file.read_text() + "\n"
    file.write_text(planned)
    succeed("dvc", "repro", "plan", cwd=copy)
    file.write_text(planned.replace("the", "that").replace("ferry", "ship"))
    succeed("dvc", "repro", "--single-item", stage, cwd=copy)
    file.write_text(planned)
    assert succeed("dvc", "repro", stage, cwd=copy).ran == ["plan", stage]


def test_a_run_is_not_recorded_under_settings_edited_between_stages(copy):
    change(copy, "train", epochs=1)
    result = repro(copy, "--single-item", "report")
    assert "`train` in params.yaml changed after train_base ran" in result.err
    assert not (copy / "reports/run.json").exists()


def test_a_failed_package_keeps_the_last_model(copy):
    before = contents(copy / "artifacts/model")
    change(copy, "package", precision="int8")
    (copy / "artifacts/corpus/train.jsonl").write_text("{")  # Read only for the int8 export.
    assert repro(copy, "--single-item", "package").code != 0
    assert contents(copy / "artifacts/model") == before


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_to_the_run_ends_all_its_processes(cli, tmp_path, stop):
    assert cli("init", tmp_path).code == 0
    graph = YAML().load(tmp_path / "dvc.yaml")
    # Like training, which has its own workers. This one will not even end when asked.
    graph["stages"]["mine"] = {"cmd": "trap '' TERM INT HUP; sleep 60 & echo begun >&2; wait"}
    YAML().dump(graph, tmp_path / "dvc.yaml")
    heed = partial(signal.signal, stop, signal.SIG_DFL)  # A background job inherits "ignore".
    with running("relook", "run", "mine", cwd=tmp_path, until="begun", preexec_fn=heed) as process:
        members = process.children(recursive=True)
        process.send_signal(stop)
    assert (process.returncode, len(members)) == (128 + stop, 3)
    _, alive = psutil.wait_procs(members, timeout=2)
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []


def test_killed_training_resumes_only_with_the_same_inputs(copy):
    change(copy, "train", epochs=12)
    command = ["dvc", "repro", "--single-item", "train_base"]
    with running(*command, cwd=copy, until="epoch 1/12") as process:
        for member in [process, *process.children(recursive=True)]:
            member.kill()
    (state,) = (copy / "artifacts/checkpoints").glob("train_base-*")
    dev = copy / "artifacts/corpus/dev.jsonl"
    original = dev.read_text()
    dev.write_text(original.partition("\n")[2])
    assert "resuming" not in succeed(*command, cwd=copy).err
    dev.write_text(original)
    resumed = succeed(*command, cwd=copy).err
    assert "resuming after epoch" in resumed
    assert "epoch 1/12" not in resumed
    assert not state.exists()


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("examples/harbour/dev.conll", "\nAshvale\n", 'dev.conll, line {}: token "Ashvale"'),
        ("examples/harbour/knowledge.csv", '\na,b,"c\n', "knowledge.csv, line {}: a quoted field"),
        (
            "params.yaml",
            "\nsede: 1\n",
            "params.yaml, line {}: unknown setting sede. Did you mean seed",
        ),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_outputs_whole(copy, name, damage, cause):
    def outputs():
        files = [*copy.glob("artifacts/**/*"), *copy.glob("reports/*")]
        return {
            file: file.read_bytes()
            for file in files
            if file.is_file() and "plan" not in str(file.relative_to(copy))
        }

    before, content = outputs(), (copy / name).read_text()
    (copy / name).write_text(content + damage)
    result = repro(copy)
    assert result.code != 0
    assert cause.format(content.count("\n") + 2) in result.err
    assert "Traceback" not in result.err
    assert outputs() == before


def test_a_wrong_encoder_is_refused_before_the_base_is_deleted(copy):
    change(copy, "encoder", layers=3)
    assert "encoder.layers is 3" in repro(copy).err
    assert (copy / "artifacts/base/model.safetensors").is_file()
