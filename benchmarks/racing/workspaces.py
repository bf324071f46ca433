"""The models that are timed: BERT-base, trained briefly, since speed is what is measured."""

import shutil
from contextlib import chdir
from pathlib import Path
from typing import Any

from record import portable
from study.workspace import run_up_to

from relook.params import changed_params, read_settings
from relook.pipeline import layout
from relook.pipeline.workspace import Changes, create_workspace, preset_changes
from relook.storage import read_json

_BRIEF: Changes = {
    "folds": [0, 1],
    "train.epochs": 2,
    "train.average": False,
    "train.learning_rate": 7e-5,
    "jackknife.epochs": 2,
    "jackknife.checkpoints": 1,
    "fusion.epochs": 1,
    "fusion.knowledge_pieces": 32,
    "fusion.swaps": 0,
    "fast.epochs": 3,
    "tracking.model": None,
}
RECIPES: dict[str, Changes] = {
    "weibo": _BRIEF,
    "msra-2k": _BRIEF | {"data.train_limit": 800, "data.dev_share": 0.005},
    "wnut17": _BRIEF | {"data.train_limit": 1500},
}
_PROFILES: dict[str, Changes] = {
    "full": {"profile": "full", "tune.max_lookup_rate": 0.36, "package.precision": "auto"},
    "int8": {"profile": "full", "tune.max_lookup_rate": 0.36, "package.precision": "int8"},
    "fast": {"profile": "fast", "tune.max_lookup_rate": 1.0, "package.precision": "auto"},
}


def model_of(workspace: Path, profile: str) -> Path:
    return workspace / "models" / profile


def prepare(folder: Path, preset: str, data: Path) -> Path:
    workspace = folder / preset
    if not workspace.is_dir():
        create_workspace(workspace, preset_changes(preset, data) | RECIPES[preset])
    with chdir(workspace):
        run_up_to("prepare")
    return workspace


def build_models(workspace: Path) -> dict[str, Any]:
    """Gives what each profile chose on dev."""
    chosen: dict[str, Any] = {}
    for profile, changes in _PROFILES.items():
        if profile == "int8" and chosen["full"]["int8"]["kept"]:
            continue  # It would be the same model.
        model = model_of(workspace, profile)
        if not model.is_dir():
            with chdir(workspace):
                layout.PARAMS.write_text(changed_params(layout.PARAMS, changes), encoding="utf-8")
                run_up_to("package")
                shutil.copytree(layout.MODEL, model)
        manifest = read_json(model / "model.json")
        chosen[profile] = {key: manifest[key] for key in ("blend", "second_look", "int8")}
        chosen[profile]["threshold"] = manifest["sample"]["threshold"]
    return chosen


def describe(workspace: Path) -> dict[str, Any]:
    settings = read_settings(workspace / layout.PARAMS)
    return portable(settings.model_dump(exclude={"tracking", "profile"}))
