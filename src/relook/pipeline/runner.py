"""Runs the pipeline, and each stage's script within it."""

import os
import resource
import runpy
import subprocess
import sys
import sysconfig
import time

from relook.errors import RelookError
from relook.io import write_json
from relook.memory import keep_freed_memory
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.pipeline.record import hardware
from relook.pipeline.summary import PRINTED_LATER, summary


def run_pipeline(arguments: list[str]) -> int:
    """`dvc repro` from Relook's own environment, whether or not that is on the PATH."""
    workspace_settings()  # DVC's own messages about params.yaml are less exact.
    started = time.time()
    code = subprocess.call(
        [sys.executable, "-m", "dvc", "repro", *arguments], env=stage_environment()
    )
    if code == 0 and layout.RUN.is_file() and layout.RUN.stat().st_mtime > started:
        print(summary())
    return code


def stage_environment() -> dict[str, str]:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, "DVC_NO_ANALYTICS": "1", PRINTED_LATER: "1"}


def run_stage(name: str, fold: int | None) -> None:
    """Also logs what the report needs to know of the stage."""
    script = layout.bundled("stages") / f"{name}.py"
    if not script.is_file():
        raise RelookError(f"{layout.GRAPH}: there is no stage {name!r}. Restore the file.")
    started = time.time()
    keep_freed_memory()
    arguments = [] if fold is None else [fold]
    curves = runpy.run_path(str(script))["main"](workspace_settings(), *arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    log = {
        "started": started,
        "seconds": round(time.time() - started, 1),
        "peak_memory_mb": peak // (2**20 if sys.platform == "darwin" else 2**10),
        "curves": curves or {},
    }
    if name == "train_base":  # Under Prefect, the report is written on another machine.
        log["hardware"] = hardware()
    write_json(layout.LOGS / f"{name if fold is None else f'{name}-{fold}'}.json", log)
