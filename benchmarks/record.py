"""Keep a workspace's finished run: `python benchmarks/record.py WORKSPACE NAME`."""

import sys
from pathlib import Path

from relook.pipeline import layout
from relook.storage import read_json, write_json


def main(workspace: str, name: str) -> None:
    run = read_json(workspace / layout.RUN)
    data, knowledge = run["params"]["data"], run["params"]["knowledge"]
    # Folders are particular to one machine. Names and hashes identify the files.
    data |= {split: Path(data[split]).name for split in ("train", "dev", "test") if data[split]}
    knowledge["files"] = [Path(file).name for file in knowledge["files"]]
    for stage in run["stages"].values():
        del stage["started"], stage["cached"]
    write_json(Path(__file__).parent / "results" / f"{name}.json", run)


if __name__ == "__main__":
    main(*sys.argv[1:])
