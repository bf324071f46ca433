"""`relook.train`: a workspace made or changed, and run, from Python."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.params import changed_params, check_settings
from relook.pipeline.workspace import Changes, dotted, new_workspace, with_own_paths


def run_workspace(folder: Path, asked: Changes, settings: Mapping[str, Any]) -> Path:
    """Gives the model's folder."""
    # Through JSON, which turns paths and tuples into what YAML can hold.
    changes = asked | dotted(json.loads(json.dumps(dict(settings), default=os.fspath)))
    if (params := folder / layout.PARAMS).is_file() and (folder / layout.GRAPH).is_file():
        text = changed_params(params, with_own_paths(folder, changes))
        check_settings(text, str(params))
        params.write_text(text, encoding="utf-8")
    else:
        new_workspace(folder, changes)
    _run(folder)
    return folder / layout.MODEL


def _run(folder: Path) -> None:
    """Its output is passed on line by line, or a notebook would show none of it."""
    cause = "the run failed. Its output says why."
    with subprocess.Popen(
        [sys.executable, "-m", "relook", "run"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as run:
        try:
            for line in run.stdout or ():
                sys.stderr.write(line)
                if line.startswith("error: "):
                    cause = line.removeprefix("error: ").strip()
        except BaseException:
            run.terminate()  # On which it ends its stages.
            raise
    if run.returncode:
        raise RelookError(f"{folder}: {cause}")
