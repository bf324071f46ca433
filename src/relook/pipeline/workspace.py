"""A new workspace: a folder in which `dvc repro` runs the pipeline."""

import math
import os
import re
import secrets
import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from relook.corpus.reader import read_corpus
from relook.errors import RelookError, warn
from relook.knowledge.readers.files import all_statements, describe_files
from relook.knowledge.readers.rule_files import read_rules
from relook.pipeline import layout
from relook.pipeline.defaults import enough_epochs, usual_encoder
from relook.pipeline.git import checked_git
from relook.pipeline.params import changed_params, check_settings
from relook.pipeline.plan import FILE_SETTINGS
from relook.pipeline.presets.catalogue import find_preset
from relook.pipeline.presets.relations import SPAN_SETTINGS
from relook.settings import Settings

_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n.venv\n",
}
_IGNORED_BY_GIT = "/artifacts/\n/reports/\n/dvc_plots/\n/data/\n/mlflow.db\n/mlruns/\n"
_ROWS_TRIED = 10_000  # Of the knowledge, at `init`. The rest is left to `check` and the run.

# Dotted keys of params.yaml, with their values.
Changes = dict[str, Any]
File = str | os.PathLike[str]
Files = File | Sequence[File] | None


def preset_changes(name: str, data: Path | None) -> Changes:
    """Without a data folder, the files are expected where `relook data get` puts them."""
    preset, folder = find_preset(name), existing(data) if data else layout.DATA
    paths = {f"data.{split}": folder / file.path for split, file in preset.files.items()}
    changes: Changes = {key: str(existing(p) if data else p) for key, p in paths.items()}
    if preset.knowledge and ((folder / preset.knowledge).is_file() if data else preset.lists):
        changes["knowledge.files"] = [str(folder / preset.knowledge)]
    return changes | preset.settings


def own_names(folder: Path) -> Changes:
    """Workspaces may share a registry and a search server, and their folders' names may match."""
    words = re.findall(r"[a-z0-9]+", folder.resolve().name.lower()[:40]) or ["relook"]
    name = "-".join([*words, secrets.token_hex(3)])
    return {"tracking.model": name, "knowledge.index": name}


def asked_changes(
    train: Files,
    dev: File | None,
    test: File | None,
    knowledge: Files,
    rules: Files,
    unlabelled: Files,
    encoder: File | None,
    *,
    quick: bool,
) -> Changes:
    """What `relook init` and `relook.train` are told alike."""
    changes: Changes = {"folds": []} if quick else {}
    one = {"data.train": train, "data.dev": dev, "data.test": test}
    many = {"knowledge.files": knowledge, "rules.files": rules, "data.unlabelled": unlabelled}
    for key, given in (one | many).items():
        paths = [given] if isinstance(given, str | os.PathLike) else given or []
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise RelookError(f"{key} takes the paths of files. Write the data to one first.")
        if files := [str(existing(Path(path))) for path in paths]:
            changes[key] = files[0] if key in one and len(files) == 1 else files
    if encoder:
        changes["encoder.name"] = str(
            existing(Path(encoder)) if Path(encoder).is_dir() else encoder
        )
    return changes


def new_workspace(folder: Path, changes: Changes, *, is_preset: bool = False) -> None:
    """Opens the user's files, says how it understood them, and chooses what was left open."""
    _refuse_taken(folder)
    if changes.get("knowledge.files") or changes.get("rules.files"):
        changes = {"data.train": None} | changes
    given = [key for key in ("data.dev", "data.test", "data.unlabelled") if changes.get(key)]
    if given and "data.train" not in changes:  # The invented example would be trained instead.
        raise RelookError(
            f"{given[0]} is given, but nothing to make a model from. Add labelled text with "
            "--train, or lists with --knowledge or --rules."
        )
    start = SPAN_SETTINGS if changes.get("task") == "span" and not is_preset else {}
    settings = check_settings(_params(start | changes), "the new workspace")
    knowledge = settings.knowledge
    # A preset's files may not be fetched yet, and the example's are not copied yet.
    if knowledge.files and all(map(os.path.isabs, knowledge.files)):
        deque(islice(all_statements(knowledge), _ROWS_TRIED), 0)
        print(*describe_files(knowledge), sep="\n")
    rules = [folder / file for file in settings.rules.files]
    read_rules(rules, knowledge.encoding, "knowledge.encoding")
    if "data.train" in changes and not is_preset:
        changes = _chosen_changes(folder, settings, changes) | changes
    if settings.lists_only:
        print("With no labelled text, the model is the lists and rules alone. To train one later,")
        print("name the text in data.train, in params.yaml.")
    create_workspace(folder, start | own_names(folder) | changes)


def _chosen_changes(folder: Path, settings: Settings, given: Changes) -> Changes:
    """The encoder and enough epochs. It says why."""
    data, chosen = settings.data, Changes()
    files = data.train_files or list(filter(None, [data.dev, data.test]))
    documents = [d for file in files for d in read_corpus(folder / file, data, "--{}").documents]
    if "encoder.name" not in given:
        chosen["encoder.name"], kind = usual_encoder(documents)
        if not settings.lists_only:
            print(f"Encoder: {chosen['encoder.name']}, since the texts are {kind}.")
    count = len(documents) * (1 if data.dev else 1 - data.dev_share) * bool(data.train)
    chosen |= enough_epochs(math.ceil(count), settings)
    if "train.epochs" in chosen and "train.epochs" not in given:
        print(f"Epochs: {chosen['train.epochs']}, since a small corpus needs more of them.")
    return chosen


def existing(path: Path) -> Path:
    """The absolute path, which means the same from inside the workspace."""
    if not path.exists():
        raise RelookError(f"{path} does not exist. Check the path.")
    return path.absolute()


def with_own_paths(folder: Path, changes: Mapping[str, Any]) -> Changes:
    """Data inside the workspace is named from there, or a copy would read the original's files."""

    def own(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(own, value))
        if not (isinstance(value, str) and os.path.isabs(value)):  # noqa: PTH117
            return value
        path, root = Path(value).parent.resolve() / Path(value).name, folder.resolve()
        return str(path.relative_to(root)) if path.is_relative_to(root) else value

    # A relative encoder.name could be taken for a name on the hub.
    files = set(FILE_SETTINGS) - {"encoder.name"}
    return {key: own(value) if key in files else value for key, value in changes.items()}


def create_workspace(folder: Path, changes: Mapping[str, Any]) -> None:
    """Without `data.train` among the changes, it holds the example and the example's settings."""
    _refuse_taken(folder)
    if shutil.which("git") is None:
        raise RelookError("git is not installed, and DVC needs it. Install git.")
    is_example, params = "data.train" not in changes, _params(with_own_paths(folder, changes))
    (folder / ".dvc").mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        checked_git("-C", str(folder), "init", "--quiet")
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
    settings = check_settings(params, "the new workspace")
    if settings.folds and not (settings.lists_only or settings.knowledge.files):
        warn("knowledge.files is empty, so the second look has nothing to look up.")


def _refuse_taken(folder: Path) -> None:
    if taken := [name for name in (layout.PARAMS, layout.GRAPH) if (folder / name).exists()]:
        raise RelookError(f"{folder / taken[0]} exists. Edit it, or choose another folder.")


def _params(changes: Mapping[str, Any]) -> str:
    start = _defaults() if "data.train" in changes else {}
    return changed_params(layout.bundled(layout.PARAMS.name), {**start, **changes})


def _defaults() -> Changes:
    """params.yaml is the example's. Other data starts from the settings' own defaults."""
    settings = Settings.model_validate({"data": {"train": ""}, "encoder": {"name": ""}})
    return dotted(settings.model_dump())


def dotted(settings: Mapping[str, Any]) -> Changes:
    """With each section's settings under dotted keys."""
    flat: Changes = {}
    for name, value in settings.items():
        is_section = isinstance(value, Mapping) and "." not in name
        flat |= {f"{name}.{key}": v for key, v in value.items()} if is_section else {name: value}
    return flat
