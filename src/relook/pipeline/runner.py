"""Runs one stage's script, and logs what the report needs to know of it."""

import resource
import runpy
import sys
import time

from relook.errors import RelookError
from relook.pipeline import layout
from relook.settings import read_settings
from relook.storage import write_json


def run_stage(name: str, fold: int | None) -> None:
    script = layout.bundled("stages") / f"{name}.py"
    if not script.is_file():
        raise RelookError(f"{layout.GRAPH}: there is no stage {name!r}. Restore the file.")
    started = time.time()
    arguments = [] if fold is None else [fold]
    curves = runpy.run_path(str(script))["main"](read_settings(layout.PARAMS), *arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    log = {
        "started": started,
        "seconds": round(time.time() - started, 1),
        "peak_memory_mb": peak // (2**20 if sys.platform == "darwin" else 2**10),
        "curves": curves or {},
    }
    write_json(layout.LOGS / f"{name if fold is None else f'{name}-{fold}'}.json", log)
