"""Keep a workspace's finished run: `python benchmarks/record.py WORKSPACE NAME`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relook.io import read_json, write_json
from relook.pipeline import layout
from relook.pipeline.record import hardware, library_commit

RESULTS = Path(__file__).resolve().parent / "results"


def provenance() -> dict[str, Any]:
    return {"commit": library_commit(), "hardware": hardware()}


def portable(params: dict[str, Any]) -> dict[str, Any]:
    """Folders are particular to one machine. Names and hashes identify the files."""
    data, knowledge = params["data"], params["knowledge"]
    data |= {split: Path(data[split]).name for split in ("train", "dev", "test") if data[split]}
    data["unlabelled"] = [Path(file).name for file in data["unlabelled"]]
    knowledge["files"] = [Path(file).name for file in knowledge["files"]]
    if (encoder := Path(params["encoder"]["name"])).is_absolute():
        params["encoder"]["name"] = encoder.name
    return params


def replace_part(file: Path, keys: Sequence[str], run: dict[str, Any]) -> None:
    """Puts the run under these nested keys, and leaves the file's other runs as they are."""
    whole = part = read_json(file) if file.is_file() else {}
    for key in keys[:-1]:
        part = part.setdefault(key, {})
    part[keys[-1]] = run
    write_json(file, whole)


def main(workspace: str, name: str) -> None:
    run = read_json(workspace / layout.RUN)
    run["params"] = portable(run["params"])
    for stage in run["stages"].values():
        del stage["started"], stage["cached"]
    write_json(RESULTS / f"{name}.json", run)


if __name__ == "__main__":
    main(*sys.argv[1:])
