"""Starts and stops OpenSearch, Prefect, MLflow and workers on 127.0.0.1, without Docker.

Run it with Relook's Python. Programs, data and logs go into the folder that you name.
"""

import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Annotated

import psutil
import typer

OPENSEARCH = "opensearch=3.5.0"
PROGRAMS = Path(sys.executable).parent
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
START_SECONDS = 300

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)
Folder = Annotated[Path, typer.Argument(resolve_path=True)]
Port = Annotated[int, typer.Option(min=0, max=65535, help="Its port. 0 leaves it out.")]


@app.command()
def start(
    folder: Folder, opensearch: Port = 19200, prefect: Port = 14200, mlflow: Port = 15000
) -> None:
    """Start the servers, and write their addresses and Prefect's password to FOLDER/env."""
    services = [
        ("prefect", prefect, start_prefect, "/api/health"),
        ("mlflow", mlflow, start_mlflow, "/health"),
        ("opensearch", opensearch, start_opensearch, "/_cluster/health?wait_for_status=yellow"),
    ]
    services = [service for service in services if service[1]]
    for name, port, _, _ in services:
        require_free(name, port)
    for name, port, launch, _ in services:
        (folder / name).mkdir(parents=True, exist_ok=True)
        launch(folder, port)
    for name, port, _, health in services:
        await_answer(folder, name, port, health)
        print(f"{name}: http://127.0.0.1:{port}")
    addresses = {
        "PREFECT_API_URL": prefect and f"http://127.0.0.1:{prefect}/api",
        "PREFECT_API_AUTH_STRING": prefect and prefect_login(folder),
        "MLFLOW_TRACKING_URI": mlflow and f"http://127.0.0.1:{mlflow}",
    }
    exports = (f"export {name}={address}\n" for name, address in addresses.items() if address)
    write_secret(folder / "env", "".join(exports))
    print(f"Next: source {shlex.quote(str(folder / 'env'))}")


@app.command()
def workers(
    folder: Folder,
    workspace: Annotated[Path, typer.Argument(exists=True, resolve_path=True)],
    device: Annotated[list[str], typer.Option(help="A GPU's number, or cpu; one a worker.")],
) -> None:
    """Start a control worker in the workspace, and a GPU worker in a clone for each device."""
    if "PREFECT_API_URL" not in os.environ:
        sys.exit(f"error: PREFECT_API_URL is not set. Run `source {folder / 'env'}`.")
    worker = [PROGRAMS / "relook", "flow", "worker"]
    started = {"control": spawn(folder, "control", [*worker, "control"], cwd=workspace)}
    for number, gpu in enumerate(device):
        clone = folder / f"gpu-{number}"
        if not clone.exists():
            subprocess.run(["git", "clone", "--quiet", workspace, clone], check=True)
        started[clone.name] = spawn(
            folder, clone.name, [*worker, "gpu", "--device", gpu], cwd=clone
        )
    for name, process in started.items():
        while running(folder, name) and not has_started_prefect(process):
            time.sleep(0.2)
        require_running(folder, name)
        print(f"{name}: started; its log is {folder / name}.log")


@app.command()
def stop(folder: Folder) -> None:
    """Stop everything that was started in FOLDER. Its data stays."""
    leaders = [running(folder, file.stem) for file in folder.glob("*.pid")]
    # Flow runs have process groups of their own, so signalling a group would miss them.
    processes = [p for top in leaders if top for p in (top, *top.children(recursive=True))]
    for signal in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                signal(process)
        deadline = time.monotonic() + 15
        while (processes := list(filter(is_alive, processes))) and time.monotonic() < deadline:
            time.sleep(0.1)
    for file in folder.glob("*.pid"):
        file.unlink()


def start_prefect(folder: Path, port: int) -> None:
    command = [PROGRAMS / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port]
    spawn(
        folder,
        "prefect",
        command,
        PREFECT_HOME=folder / "prefect",
        PREFECT_API_URL=f"http://127.0.0.1:{port}/api",
        # compose.yaml gives the reasons for these.
        PREFECT_SERVER_API_AUTH_STRING=prefect_login(folder),
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=f"http://127.0.0.1:{port},http://localhost:{port}",
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE="prefect.server.concurrency.lease_storage.filesystem",
    )


def prefect_login(folder: Path) -> str:
    file = folder / "prefect/login"
    if not file.exists():
        write_secret(file, f"relook:{secrets.token_hex(16)}")
    return file.read_text().strip()


def write_secret(file: Path, text: str) -> None:
    file.touch()
    file.chmod(0o600)
    file.write_text(text)


def has_started_prefect(worker: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):  # Its checks come and go.
        return any("prefect" in child.cmdline() for child in worker.children())
    return False


def start_mlflow(folder: Path, port: int) -> None:
    command = [PROGRAMS / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow/mlflow.db"]
    command += ["--artifacts-destination", folder / "mlflow/artifacts"]
    spawn(folder, "mlflow", command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")


def start_opensearch(folder: Path, port: int) -> None:
    installed, state = folder / "opensearch-program", folder / "opensearch"
    home = installed / "libexec/opensearch"
    if not home.is_dir():
        install(installed, OPENSEARCH)
    for needed in (home / "plugins", state / "tmp"):
        needed.mkdir(exist_ok=True)
    shutil.copytree(home / "config", state / "config", dirs_exist_ok=True)
    options = state / "config/jvm.options"  # Its log of garbage collection would go under `home`.
    lines = options.read_text().splitlines(keepends=True)
    options.write_text("".join(line for line in lines if "Xlog:gc" not in line))
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": 0,
        "path.data": state / "data",
        "path.logs": state / "logs",
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    command = [home / "bin/opensearch", *(f"-E{key}={value}" for key, value in settings.items())]
    spawn(
        folder,
        "opensearch",
        not_as_root(command, state),
        OPENSEARCH_JAVA_HOME=installed / "lib/jvm",
        OPENSEARCH_PATH_CONF=state / "config",
        OPENSEARCH_TMPDIR=state / "tmp",
        OPENSEARCH_JAVA_OPTS=os.environ.get("OPENSEARCH_JAVA_OPTS", "-Xms512m -Xmx512m"),
    )


def install(folder: Path, *packages: str) -> None:
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda is None:
        sys.exit(f"error: {packages[0]} comes from conda-forge. Install micromamba or conda.")
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([conda, "create", "-qy", "-p", folder, *channel, *packages], check=True)


def not_as_root(command: list, state: Path) -> list:
    """For a server that refuses root. `state` is the folder that it writes to."""
    if os.geteuid() != 0:
        return command
    subprocess.run(["chown", "-R", "65534:65534", state], check=True)
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *command]


def spawn(
    folder: Path, name: str, command: list, cwd: Path | None = None, **variables: object
) -> psutil.Process:
    """Does nothing if it is running already."""
    if process := running(folder, name):
        return process
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.log").open("a") as log:
        process = psutil.Popen(
            list(map(str, command)),
            cwd=cwd or folder,
            env=os.environ | NO_TELEMETRY | {key: str(value) for key, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (folder / f"{name}.pid").write_text(json.dumps([process.pid, process.create_time()]))
    return process


def running(folder: Path, name: str) -> psutil.Process | None:
    """The start time tells it from a later process with the same id."""
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        pid, started = json.loads((folder / f"{name}.pid").read_text())
        process = psutil.Process(pid)
        if abs(process.create_time() - started) < 2 and is_alive(process):
            return process
    return None


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def require_running(folder: Path, name: str) -> None:
    if not running(folder, name):
        last = (folder / f"{name}.log").read_text().splitlines()[-10:]
        sys.exit("\n".join([f"error: {name} did not start. Its log ends:", *last]))


def require_free(name: str, port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        sys.exit(f"error: port {port} is in use. Run `stop`, or choose another with --{name}.")


def await_answer(folder: Path, name: str, port: int, path: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        require_running(folder, name)
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port, timeout=30)
            connection.request("GET", path)
            if connection.getresponse().status == 200:
                return
        time.sleep(0.5)
    sys.exit(f"error: {name} does not answer. See {folder / name}.log.")


if __name__ == "__main__":
    app()
