"""Starting a Prefect worker in the current workspace."""

import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.git import git
from relook.pipeline.prefect.claim import WORKSPACE, claimed
from relook.pipeline.prefect.graph import require_remote
from relook.pipeline.runner import stage_environment

_GPU_CLONE = layout.FLOW_STATE / "gpu-clone"
_ON_CPU = "_RELOOK_CPU_WORKER"
# `torch.cuda.is_available()` is also true of a GPU for which this torch has no kernels.
_TRY_GPU = "import torch; torch.ones(1, device='cuda').add(1).item()"


def run_worker(pool: str, device: str | None) -> int:
    if not layout.GRAPH.is_file():
        raise RelookError(f"this folder has no {layout.GRAPH}. Go to a workspace or its clone.")
    require_remote()
    environment = stage_environment() | {
        WORKSPACE: str(Path.cwd()),
        "RELOOK_FLOWS_HOME": str(layout.bundled(".")),
    }
    if device == "cpu":
        environment |= {"CUDA_VISIBLE_DEVICES": "", _ON_CPU: "1"}
    elif device is not None:
        environment["CUDA_VISIBLE_DEVICES"] = device
    # A second slot lets an overlapping run be cancelled, where it would otherwise wait its turn.
    options = ["--pool", pool, "--limit", "1" if pool == "gpu" else "2", "--type", "process"]
    with claimed("worker", "another worker. Give each worker a clone of its own."):
        if pool == "gpu":
            _adopt_clone()
            require_gpu(environment)
        return _supervise(
            [sys.executable, "-m", "prefect", "worker", "start", *options], environment
        )


def require_gpu(environment: Mapping[str, str]) -> None:
    """In a process of its own, so that this one holds none of the GPU's memory."""
    if _ON_CPU in environment:
        return
    command = [sys.executable, "-c", _TRY_GPU]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        cause = re.search(r"^[\w.]+Error: (.*)", done.stderr, re.MULTILINE)
        device = environment.get("CUDA_VISIBLE_DEVICES")
        raise RelookError(
            f"this worker cannot use {f'GPU {device}' if device else 'a GPU'} "
            f"({cause[1] if cause else f'exit code {done.returncode}'}). Check --device, the "
            "driver and the build of torch. To train on the CPU, start it with --device cpu."
        )


def _adopt_clone() -> None:
    """A GPU worker overwrites settings and outputs, so it takes no folder that has its own."""
    if _GPU_CLONE.exists():
        return
    if not git("remote") or git("status", "--porcelain") or layout.PLAN.exists():
        raise RelookError(
            "a GPU worker overwrites the files in its folder, and this is not a fresh clone. "
            "Run `git clone` on the workspace, and start the worker there."
        )
    _GPU_CLONE.touch()


def _supervise(command: list[str], environment: dict[str, str]) -> int:
    """Passes on a request to stop, as systemd and Docker send it to this process alone."""
    with subprocess.Popen(command, env=environment) as worker:
        signal.signal(signal.SIGTERM, lambda number, _: worker.send_signal(number))
        return worker.wait()
