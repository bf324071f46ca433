"""A workspace whose one GPU stage trains nothing, for tests of what happens around the stages."""

import time
from contextlib import contextmanager, suppress

import psutil
import requests
from compose import infra
from ruamel.yaml import YAML
from support import call, environment, succeed

from relook.pipeline.workspace import create_workspace

ENDLESS_SEED = 99
SCRIPT = f"""
import json, os, pathlib, sys, time
seed, total = int(sys.argv[1]), sum(map(int, open("made/numbers").read().split()))
if seed == {ENDLESS_SEED}:
    pathlib.Path(sys.argv[2]).symlink_to(str(os.getpid()))
    time.sleep(900)
os.makedirs("reports", exist_ok=True)
scores = dict(base=dict(f1=seed), final=dict(f1=total))
pathlib.Path("reports/metrics.json").write_text(json.dumps(dict(dev=scores)))
"""


def commit(folder):
    succeed("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    succeed("git", *author, "commit", "--message", "Start", cwd=folder)


def toy_workspace(folder, remote, inputs=("numbers",), seed=1):
    """Its base F1 is the seed, and its final F1 the sum of the numbers in `inputs`."""
    create_workspace(folder, {"seed": seed})
    graph = YAML().load(folder / "dvc.yaml")
    stages = {
        "gather": {
            "cmd": f"mkdir -p made && cat {' '.join(inputs)} > made/numbers",
            "deps": list(inputs),
            "outs": ["made/numbers"],
        },
        "toy": {
            "cmd": f"python toy.py ${{seed}} {folder.parent / 'pid'}",
            "meta": {"pool": "gpu"},
            "deps": ["made/numbers"],
            "metrics": ["reports/metrics.json"],
        },
    }
    YAML().dump({"vars": graph["vars"], "stages": stages}, folder / "dvc.yaml")
    (folder / "toy.py").write_text(SCRIPT)
    (folder / "numbers").write_text("1\n")
    with (folder / ".dvc/config").open("a") as config:
        config.write(f"    remote = store\n['remote \"store\"']\n    url = {remote}\n")
    commit(folder)
    return folder


def wait_for(condition, seconds=600, pause=1, explain=str):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(pause)
    return result


def kill(processes):
    for signal in (psutil.Process.suspend, psutil.Process.kill):  # None sees another die.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                signal(process)


def await_end(processes):
    wait_for(lambda: not any(map(infra.is_alive, processes)), 120, 0.1, lambda: str(processes))


def assert_closed(prefect):
    """A Prefect server that wants its password, and lets only its own page call it."""
    address = prefect.variables["PREFECT_API_URL"]
    refused = call("relook", "flow", "deploy", cwd=prefect.folder, PREFECT_API_URL=address)
    assert refused.err.startswith("error: the Prefect server refuses this client (HTTP 401)")
    own = address.removesuffix("/api")
    for origin, allowed in ((own, own), ("https://example.org", None)):
        answer = requests.get(f"{address}/health", headers={"Origin": origin})
        assert answer.headers.get("Access-Control-Allow-Origin") == allowed


@contextmanager
def in_mid_stage(folder, *arguments, **variables):
    """`relook flow` once the endless stage runs: its process first, and the stage's last."""
    pid, command = folder.parent / "pid", ["relook", "flow", *arguments]
    flow = psutil.Popen(command, cwd=folder, env=environment(**variables))
    processes = [flow]
    try:
        wait_for(lambda: pid.is_symlink() or flow.poll() is not None, pause=0.1)
        processes += [*flow.children(recursive=True), psutil.Process(int(pid.readlink().name))]
        yield processes
    finally:
        kill(processes)
        flow.wait()
