"""Reading and changing a workspace."""

from ruamel.yaml import YAML
from support import read_lines_of_json, succeed

FIRST_LOOKS = {"train_base", "train_fold@0", "train_fold@1"}


def corpus(folder, split):
    return read_lines_of_json(folder / f"artifacts/corpus/{split}.jsonl")


def configure(folder, changes):
    params = YAML().load(folder / "params.yaml")
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        (params[section] if section else params)[name] = value
    YAML().dump(params, folder / "params.yaml")


def commit(folder):
    succeed("git", "add", ".", cwd=folder)
    succeed("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "A run", cwd=folder)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
