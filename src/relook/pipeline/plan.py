"""Before anything runs: check the workspace, and write down what each stage rests on."""

import shutil
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.fingerprints import code_digests, content_digest
from relook.settings import Settings, read_settings, read_yaml

WORKSPACE_FORMAT = 1


def workspace_settings() -> Settings:
    """The settings of the workspace in the current folder, checked."""
    if not layout.GRAPH.is_file():
        raise RelookError(
            f"this folder has no {layout.GRAPH}. Go to a workspace, or make one with `relook init`."
        )
    _check_format(read_yaml(layout.GRAPH))
    settings = read_settings(layout.PARAMS)
    _check_sections(settings)
    return settings


def plan_stages(settings: Settings) -> dict[str, dict[str, Any]]:
    """Digests of each stage's code and input files. DVC reruns a stage when they change."""
    encoder = settings.encoder.name
    encoders = {"encoder.name": encoder} if Path(encoder).is_dir() else {}
    splits = settings.data.model_dump(include={"train", "dev", "test"}, exclude_none=True)
    files = {
        "prepare": {f"data.{split}": path for split, path in splits.items()},
        "index": {f"knowledge.files.{n}": path for n, path in enumerate(settings.knowledge.files)},
        "train_base": encoders,
        "train_fold": encoders,
        "train_fusion": encoders,
    }
    return {
        script.stem: {
            "code": code_digests(script),
            "files": {key: _digest(key, path) for key, path in files.get(script.stem, {}).items()},
        }
        for script in sorted(layout.bundled("stages").glob("*.py"))
    }


def remove_unlisted_folds(folds: list[int]) -> None:
    """DVC leaves them behind when the list shrinks, and they would alter their folder's hash."""
    listed = set(map(str, folds))
    for folder in [*layout.FOLDS.glob("*/"), *layout.SAMPLES.glob("*/")]:
        if folder.name not in listed:
            shutil.rmtree(folder)


def _check_format(graph: Any) -> None:
    try:
        version = graph["vars"][0]["workspace_format"]
    except (KeyError, IndexError, TypeError):
        raise RelookError(
            f"{layout.GRAPH} is not Relook's: its first `vars` entry is not workspace_format. "
            "Make a workspace with `relook init`."
        ) from None
    if version != WORKSPACE_FORMAT:
        raise RelookError(
            f"{layout.GRAPH}: the workspace has format {version}, and this Relook reads "
            f"{WORKSPACE_FORMAT}. Upgrade Relook."
        )


def _check_sections(settings: Settings) -> None:
    """DVC watches these keys, and would otherwise stop at the first stage that misses one."""
    missing = [name for name in Settings.model_fields if name not in settings.model_fields_set]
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
