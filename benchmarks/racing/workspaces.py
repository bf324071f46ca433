"""The models that are timed: BERT-base, trained briefly, since speed is what is measured."""

import shutil
from contextlib import chdir
from pathlib import Path
from typing import Any

from racing.random_encoder import FROM_SCRATCH, write_random_encoder
from record import portable
from study.workspace import run_up_to

from relook.corpus.reader import read_corpus
from relook.corpus.splits import take_sample
from relook.inference.folder import read_model_manifest, write_model_manifest
from relook.io import read_json, write_records
from relook.pipeline import layout
from relook.pipeline.params import changed_params, read_settings
from relook.pipeline.workspace import Changes, create_workspace, preset_changes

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
    "wnut17": {},  # The knowledge study's models, and a student.
}
# How many texts of the training file, which is far larger than the recipe takes, teach a student.
_UNLABELLED_TEXTS = {"msra-2k": 2400}
_UNLABELLED = Path("unlabelled.jsonl")
_FULL: Changes = {
    "profile": "full",
    "data.unlabelled": [],
    "tune.max_lookup_rate": 0.36,
    "package.precision": "auto",
}
_FAST = _FULL | {"profile": "fast", "tune.max_lookup_rate": 1.0}
_PROFILES: dict[str, Changes] = {
    "full": _FULL,
    "int8": _FULL | {"package.precision": "int8"},
    "fast": _FAST,
    "fast_int8": _FAST | {"package.precision": "int8"},
    "fast_unlabelled": _FAST | {"data.unlabelled": [str(_UNLABELLED)]},
}
_FORCES_INT8_ON = {"int8": "full", "fast_int8": "fast"}
# A GPU has no use for the export to int8. Without a limit on look-ups, a weak model doubts freely.
_ON_A_GPU: Changes = {"package.precision": "fp32", "tune.max_lookup_rate": 1.0}


def model_of(workspace: Path, profile: str) -> Path:
    return workspace / "models" / profile


def prepare(folder: Path, preset: str, data: Path, *, random_encoder: bool) -> Path:
    workspace = folder / preset
    if not workspace.is_dir():
        changes = preset_changes(preset, data) | RECIPES[preset]
        if random_encoder:
            encoder = write_random_encoder(changes["encoder.name"], folder)
            changes |= _BRIEF | FROM_SCRATCH | {"encoder.name": str(encoder)}
        create_workspace(workspace, changes)
    with chdir(workspace):
        if preset in _UNLABELLED_TEXTS and not _UNLABELLED.is_file():
            _write_unlabelled(_UNLABELLED_TEXTS[preset])
        run_up_to("prepare")
    return workspace


def _write_unlabelled(count: int) -> None:
    """The pipeline leaves out those that are in train, dev or test."""
    data = read_settings(layout.PARAMS).data
    documents = take_sample(read_corpus(Path(data.train), data).documents, count, 0)
    write_records(_UNLABELLED, ({"text": document.text} for document in documents))


def build_models(workspace: Path) -> dict[str, Any]:
    """Gives what each profile chose on dev."""
    chosen: dict[str, Any] = {}
    for profile, changes in _PROFILES.items():
        if profile in _FORCES_INT8_ON and chosen[_FORCES_INT8_ON[profile]]["int8"]["kept"]:
            continue  # It would be the same model.
        if changes["data.unlabelled"] and not (workspace / _UNLABELLED).is_file():
            continue
        chosen[profile] = _build(workspace, profile, changes)
    return chosen


def build_gpu_models(workspace: Path) -> dict[str, Any]:
    chosen = {}
    for profile in ("full", "fast"):
        chosen[profile] = _build(workspace, profile, _PROFILES[profile] | _ON_A_GPU)
        model = model_of(workspace, profile)
        in_bfloat16 = read_model_manifest(model).model_copy(update={"precision": "auto"})
        write_model_manifest(model, in_bfloat16)
    return chosen


def _build(workspace: Path, profile: str, changes: Changes) -> dict[str, Any]:
    model = model_of(workspace, profile)
    if not model.is_dir():
        with chdir(workspace):
            layout.PARAMS.write_text(changed_params(layout.PARAMS, changes), encoding="utf-8")
            run_up_to("package")
            shutil.copytree(layout.MODEL, model)
    manifest = read_json(model / "model.json")
    chosen = {key: manifest[key] for key in ("blend", "second_look", "int8")}
    return chosen | {"threshold": manifest["sample"]["threshold"]}


def describe(workspace: Path) -> dict[str, Any]:
    settings = read_settings(workspace / layout.PARAMS)
    return portable(settings.model_dump(exclude={"tracking", "profile"}))
