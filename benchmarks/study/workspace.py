"""Running one workspace with one change of settings after another."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.params import changed_params, read_yaml
from relook.pipeline.runner import run_pipeline
from relook.pipeline.workspace import Changes, create_workspace

SCRATCH = Path("artifacts/study")
OWN_PARAMS = SCRATCH / "params.yaml"


def make_or_check(workspace: Path, preset: str, changes: Changes) -> None:
    params = workspace / layout.PARAMS
    if not params.exists():
        create_workspace(workspace, changes)
        return
    refuse_if_in_use(workspace)
    if YAML().load(changed_params(params, changes)) != read_yaml(params):
        raise RelookError(f"{params} is not the preset {preset}. Choose a new folder.")


def refuse_if_in_use(workspace: Path) -> None:
    if (workspace / OWN_PARAMS).exists():
        raise RelookError(
            f"{workspace / layout.PARAMS} holds the settings of a study that is running or was "
            f"killed. If it was killed, move {workspace / OWN_PARAMS} back over it."
        )


def run_up_to(stage: str) -> None:
    if run_pipeline([stage]):
        raise RelookError(f"the pipeline stopped before {stage}. Its message is above.")


@contextmanager
def changed(changes: Changes) -> Iterator[None]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(layout.PARAMS, OWN_PARAMS)
    try:
        layout.PARAMS.write_text(changed_params(layout.PARAMS, changes), encoding="utf-8")
        yield
    finally:
        OWN_PARAMS.replace(layout.PARAMS)
