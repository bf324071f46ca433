"""A new workspace: a folder in which `dvc repro` runs the pipeline."""

import math
import re
import secrets
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from relook.corpus.reader import read_corpus
from relook.errors import RelookError, warn
from relook.pipeline import layout
from relook.pipeline.defaults import enough_epochs, usual_encoder
from relook.pipeline.params import changed_params
from relook.pipeline.presets.catalogue import find_preset
from relook.settings import ReadingSettings, Settings

_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n.venv\n",
}
_IGNORED_BY_GIT = "/artifacts/\n/reports/\n/dvc_plots/\n/data/\n/mlflow.db\n/mlruns/\n"

# Dotted keys of params.yaml, with their values.
Changes = dict[str, Any]


def preset_changes(name: str, data: Path | None) -> Changes:
    """Without a data folder, the files are expected where `relook data get` puts them."""
    preset, folder = find_preset(name), existing(data) if data else layout.DATA
    paths = {f"data.{split}": folder / file.path for split, file in preset.files.items()}
    changes: Changes = {key: str(existing(p) if data else p) for key, p in paths.items()}
    if preset.lists:
        changes["knowledge.files"] = [str(folder / file.path) for file in preset.lists]
    elif data and preset.knowledge and (folder / preset.knowledge).is_file():
        changes["knowledge.files"] = [str(folder / preset.knowledge)]
    return changes | preset.settings


def own_names(folder: Path) -> Changes:
    """Workspaces may share a registry and a search server, and their folders' names may match."""
    words = re.findall(r"[a-z0-9]+", folder.resolve().name.lower()[:40]) or ["relook"]
    name = "-".join([*words, secrets.token_hex(3)])
    return {"tracking.model": name, "knowledge.index": name}


def chosen_changes(train: Sequence[Path], reading: ReadingSettings, changes: Changes) -> Changes:
    """The encoder, unless one is among the changes, and enough epochs. It says why."""
    documents = [one for file in train for one in read_corpus(file, reading, "--{}").documents]
    chosen, settings = Changes(), _defaults() | changes
    if "encoder.name" not in changes:
        chosen["encoder.name"], kind = usual_encoder(documents)
        print(f"Encoder: {chosen['encoder.name']}, since the texts are {kind}.")
    count = len(documents) * (1 if settings["data.dev"] else 1 - settings["data.dev_share"])
    chosen |= enough_epochs(math.ceil(count), settings)
    if "train.epochs" in chosen:
        print(f"Epochs: {chosen['train.epochs']}, so that so few texts still give enough steps.")
    return chosen


def existing(path: Path) -> Path:
    """The absolute path, which means the same from inside the workspace."""
    if not path.exists():
        raise RelookError(f"{path} does not exist. Check the path.")
    return path.absolute()


def create_workspace(folder: Path, changes: Mapping[str, Any]) -> None:
    """Without `data.train` among the changes, it holds the example and the example's settings."""
    if taken := [name for name in (layout.PARAMS, layout.GRAPH) if (folder / name).exists()]:
        raise RelookError(f"{folder / taken[0]} exists. Edit it, or choose another folder.")
    if shutil.which("git") is None:
        raise RelookError("git is not installed, and DVC needs it. Install git.")
    is_example = "data.train" not in changes
    changes = {**({} if is_example else _defaults()), **changes}
    params = changed_params(layout.bundled(layout.PARAMS.name), changes)
    (folder / ".dvc").mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    for name, content in _FILES.items():
        if not (folder / name).exists():
            (folder / name).write_text(content, encoding="utf-8")
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n{_IGNORED_BY_GIT}")
    if is_example:
        shutil.copytree(
            layout.bundled(str(layout.EXAMPLE)), folder / layout.EXAMPLE, dirs_exist_ok=True
        )
    shutil.copyfile(layout.bundled(layout.GRAPH.name), folder / layout.GRAPH)
    (folder / layout.PARAMS).write_text(params, encoding="utf-8")
    if changes.get("knowledge.files") == [] and changes.get("folds"):
        warn("knowledge.files is empty, so the second look has nothing to look up.")


def _defaults() -> Changes:
    """params.yaml is the example's. Other data starts from the settings' own defaults."""
    settings = Settings.model_validate({"data": {"train": ""}, "encoder": {"name": ""}})
    flat: Changes = {}
    for name, value in settings.model_dump().items():
        flat |= (
            {f"{name}.{k}": v for k, v in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat
