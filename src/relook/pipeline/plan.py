"""Before anything runs: check the workspace, and write down what each stage rests on."""

import sys
import time
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.io import read_json, to_json
from relook.pipeline import layout
from relook.pipeline.experiment import sweep_point
from relook.pipeline.fingerprints import code_digests, content_digest, knowledge_digest
from relook.pipeline.migration import missing_settings, upgrade_workspace
from relook.pipeline.params import read_settings, value_at
from relook.pipeline.stages import is_skipped, own_stages, watched_keys
from relook.settings import KnowledgeSettings, Settings

# The settings that name a file, a folder or a list of them.
FILE_SETTINGS = (
    "data.train",
    "data.dev",
    "data.test",
    "data.unlabelled",
    "knowledge.files",
    "rules.files",
    "encoder.name",
)


def workspace_settings() -> Settings:
    """The settings of the workspace in the current folder, which is upgraded and checked."""
    if sys.platform == "win32":
        raise RelookError(
            "workspaces need Linux or macOS. On Windows, install Relook in WSL 2, and run it there."
        )
    upgrade_workspace()
    settings = read_settings(layout.PARAMS)
    for key, default in missing_settings(settings).items():
        value = "{}" if isinstance(default, dict) else to_json(default)
        raise RelookError(
            f"{layout.PARAMS}: {key} is missing. "
            f"For the default, add `{key.rpartition('.')[2]}: {value}`."
        )
    if settings.lists_only and not (settings.knowledge.files or settings.rules.files):
        raise RelookError(
            f"{layout.PARAMS}: data.train is null, and there are no lists to go by. "
            "Name labelled text there, or files in knowledge.files or rules.files."
        )
    return settings


def plan_stages(settings: Settings) -> dict[str, dict[str, Any]]:
    return {name: plan_stage(name, settings) for name in own_stages()}


def plan_stage(name: str, settings: Settings) -> dict[str, Any]:
    """A stage's settings, and digests of its code and files. DVC reruns it when they change."""
    return {
        "settings": stage_settings(name, settings),
        "code": {} if is_skipped(name, settings) else code_digests(layout.script(name)),
        "files": {key: _digest(key, path) for key, path in stage_files(name, settings).items()},
    }


def stage_settings(name: str, settings: Settings) -> dict[str, Any]:
    values = settings.model_dump(mode="json")
    return {key: value_at(values, key) for key in watched_keys(name)}


def stage_files(name: str, settings: Settings) -> dict[str, str]:
    """The user's files that a stage reads: those named by the settings that it watches."""
    values, watched = settings.model_dump(), watched_keys(name)
    files: dict[str, str] = {}
    for key in FILE_SETTINGS:
        if key in watched or key.partition(".")[0] in watched:
            paths = value_at(values, key)
            if isinstance(paths, list):
                files |= {f"{key}.{number}": path for number, path in enumerate(paths)}
            elif paths and (key != "encoder.name" or Path(paths).is_dir()):  # Or a hub's name.
                files[key] = paths
    return files


def with_planned_revision(name: str, settings: Settings) -> Settings:
    """All of a run's stages, on any machine, start from the encoder that `plan` found."""
    file = layout.PLAN / f"{name}.json"
    planned = read_json(file).get("encoder", {}) if file.is_file() else {}
    if planned.pop("asked", None) != [settings.encoder.name, settings.encoder.revision]:
        return settings
    return settings.model_copy(update={"encoder": settings.encoder.model_copy(update=planned)})


def rebuild_mark(knowledge: KnowledgeSettings, plan: dict[str, Any]) -> float | None:
    """When the server's index was last found missing or stale. A new time reruns `index`."""
    from relook.knowledge.elasticsearch.indices import Indices  # Every stage imports this module.

    indices = Indices(knowledge)
    name = indices.name_for(knowledge_digest(knowledge, plan["files"].values()))
    if not indices.is_ready(name, live=not sweep_point()):
        return time.time()
    earlier = layout.PLAN / "index.json"
    return read_json(earlier).get("rebuild") if earlier.is_file() else None


def _digest(key: str, path: str) -> str:
    try:
        return content_digest(Path(path))
    except OSError as error:
        raise RelookError(
            f"{layout.PARAMS}: {key} names {path}, which cannot be read ({error.strerror}). "
            "Paths count from the workspace's folder."
        ) from error
