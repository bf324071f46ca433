"""Runs the pipeline, and each stage's script within it."""

import os
import runpy
import signal
import sys
import sysconfig
import time
from contextlib import suppress

import psutil

from relook.errors import RelookError
from relook.io import write_json
from relook.pipeline import layout
from relook.pipeline.inputs import unchanged_inputs
from relook.pipeline.migration import upgrade_workspace
from relook.pipeline.plan import with_planned_revision, workspace_settings
from relook.pipeline.stages import is_skipped, own_stages, skip, stage_names
from relook.pipeline.summary import PRINTED_LATER, summary
from relook.pipeline.timing import time_left
from relook.progress import say

_SECONDS_TO_END = 3


def run_pipeline(arguments: list[str]) -> int:
    """`dvc repro` from Relook's own environment. An interruption ends all that it started."""
    workspace_settings()  # DVC's own messages about params.yaml are less exact.
    started = time.time()
    dvc = psutil.Popen([sys.executable, "-m", "dvc", "repro", *arguments], env=stage_environment())
    try:
        code = int(dvc.wait())
    except BaseException:
        end_processes(dvc)
        raise
    if code == 0 and layout.RUN.is_file() and layout.RUN.stat().st_mtime > started:
        print(summary())
    return code


def end_processes(dvc: psutil.Process) -> None:
    """DVC passes no signal on to a stage. It gets an interrupt, on which it frees its locks."""
    members = _family(dvc)
    for member in members:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(signal.SIGINT if member is dvc else signal.SIGTERM)
    _, alive = psutil.wait_procs(members, timeout=_SECONDS_TO_END)
    for member in [member for process in alive for member in _family(process)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()


def _family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def stage_environment() -> dict[str, str]:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, "DVC_NO_ANALYTICS": "1", PRINTED_LATER: "1"}


def run_stage(name: str, fold: int | None) -> None:
    """Also logs what the report needs to know of the stage."""
    if upgrade_workspace():
        raise RelookError(f"DVC read {layout.GRAPH} before the upgrade. Run the command again.")
    if name not in own_stages():
        raise RelookError(f"{layout.GRAPH}: there is no stage {name!r}. Restore the file.")
    started, settings = time.time(), workspace_settings()
    full_name, names = name if fold is None else f"{name}@{fold}", stage_names(settings.folds)
    if full_name not in names:
        raise RelookError(f"{layout.PARAMS}: `folds` gives no {full_name}. Run the pipeline again.")
    note = " (skipped: no labelled text)" * is_skipped(name, settings)
    say(f"stage {names.index(full_name) + 1} of {len(names)}: {full_name}{note}")
    curves = None
    with unchanged_inputs(name, fold, settings) as inputs:
        if is_skipped(name, settings):
            skip(name, fold)
        else:
            main = runpy.run_path(str(layout.script(name)))["main"]
            settings = with_planned_revision(name, settings)
            if name.startswith(("train_", "distil")) and (left := time_left(full_name, settings)):
                say(left)
            curves = main(settings) if fold is None else main(settings, fold)
    log = {
        "started": started,
        "seconds": round(time.time() - started, 1),
        "peak_memory_mb": _peak_memory_mb(),
        "curves": curves or {},
        "settings": inputs.plan["settings"],
        "files": inputs.plan["files"],
    }
    if name == "train_base" and not settings.lists_only:  # The report may be written elsewhere.
        from relook.pipeline.record import hardware

        log["hardware"] = hardware()
    write_json(layout.stage_log(full_name), log)


def _peak_memory_mb() -> int:
    import resource  # Windows has none, and must get as far as being told so.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak // (2**20 if sys.platform == "darwin" else 2**10)
