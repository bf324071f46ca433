"""Before anything runs: check the workspace, and write down what each stage rests on."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.io import read_json
from relook.knowledge.elasticsearch.indices import Indices
from relook.pipeline import layout
from relook.pipeline.experiment import sweep_point
from relook.pipeline.fingerprints import code_digests, content_digest, knowledge_digest
from relook.pipeline.params import read_settings, read_yaml
from relook.settings import KnowledgeSettings, Settings

WORKSPACE_FORMAT = 2
_NEW_IN_FORMAT_2 = ("profile", "fast", "package")


def workspace_settings() -> Settings:
    """The settings of the workspace in the current folder, checked."""
    if not layout.GRAPH.is_file():
        raise RelookError(
            f"this folder has no {layout.GRAPH}. Go to a workspace, or make one with `relook init`."
        )
    version = _format_of(read_yaml(layout.GRAPH))
    settings = read_settings(layout.PARAMS)
    _check_sections(settings, optional=_NEW_IN_FORMAT_2 if version == 1 else ())
    if version == 1 and settings.profile == "fast":
        raise RelookError(
            f"{layout.GRAPH} has format 1, which has no stage for the fast profile. Replace it "
            f"with {layout.bundled(layout.GRAPH.name)}, and add again any stages of your own."
        )
    return settings


def plan_stages(settings: Settings) -> dict[str, dict[str, Any]]:
    names = sorted(script.stem for script in layout.bundled("stages").glob("*.py"))
    return {name: plan_stage(name, settings) for name in names}


def plan_stage(name: str, settings: Settings) -> dict[str, Any]:
    """Digests of a stage's code and input files. DVC reruns the stage when they change."""
    encoder = settings.encoder.name
    encoders = {"encoder.name": encoder} if Path(encoder).is_dir() else {}
    splits = settings.data.model_dump(include={"train", "dev", "test"}, exclude_none=True)
    files = {
        "prepare": {f"data.{split}": path for split, path in splits.items()}
        | {f"data.unlabelled.{n}": path for n, path in enumerate(settings.data.unlabelled)},
        "index": {f"knowledge.files.{n}": path for n, path in enumerate(settings.knowledge.files)},
        "train_base": encoders,
        "train_fold": encoders,
        "train_fusion": encoders,
    }
    # A dvc.yaml of format 1 does not watch these.
    unwatched = {"package": settings.model_dump(include={"tune", "package"})}
    return {
        **unwatched.get(name, {}),
        "code": code_digests(layout.bundled("stages") / f"{name}.py"),
        "files": {key: _digest(key, path) for key, path in files.get(name, {}).items()},
    }


def rebuild_mark(knowledge: KnowledgeSettings, plan: dict[str, Any]) -> float | None:
    """When the server's index was last found missing or stale. A new time reruns `index`."""
    indices = Indices(knowledge)
    name = indices.name_for(knowledge_digest(knowledge, plan["files"].values()))
    if not indices.is_ready(name, live=not sweep_point()):
        return time.time()
    earlier = layout.PLAN / "index.json"
    return read_json(earlier).get("rebuild") if earlier.is_file() else None


def _format_of(graph: Any) -> int:
    try:
        version = graph["vars"][0]["workspace_format"]
    except (KeyError, IndexError, TypeError):
        raise RelookError(
            f"{layout.GRAPH} is not Relook's: its first `vars` entry is not workspace_format. "
            "Make a workspace with `relook init`."
        ) from None
    if version not in range(1, WORKSPACE_FORMAT + 1):
        raise RelookError(
            f"{layout.GRAPH}: the workspace has format {version}, and this Relook reads "
            f"up to {WORKSPACE_FORMAT}. Upgrade Relook."
        )
    return version


def _check_sections(settings: Settings, optional: Sequence[str]) -> None:
    """DVC watches these keys, and would otherwise stop at the first stage that misses one."""
    present = {*settings.model_fields_set, *optional}
    missing = [name for name in Settings.model_fields if name not in present]
    if missing:
        default = Settings.model_fields[missing[0]].default
        value = "{}" if hasattr(default, "model_dump") else default
        raise RelookError(
            f"{layout.PARAMS}: {missing[0]} is missing. "
            f"For the default, add `{missing[0]}: {value}`."
        )


def _digest(key: str, path: str) -> str:
    try:
        return content_digest(Path(path))
    except OSError as error:
        raise RelookError(
            f"{layout.PARAMS}: {key} names {path}, which cannot be read ({error.strerror}). "
            "Paths count from the workspace's folder."
        ) from error
