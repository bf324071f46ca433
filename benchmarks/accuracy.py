"""Trains and scores Relook on public corpora: `python benchmarks/accuracy.py FOLDER --data DATA`.

Each run goes through `relook init` and `relook run` in FOLDER, and is kept as results/NAME.json.
Runs on one corpus share a workspace, and so their cached stages.
"""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

RESULTS = Path(__file__).resolve().parent / "results"
PAIRS = ("bc5cdr-200", "bc5cdr-1000", "ecommerce-2000", "mit_movie-1000")
PRESETS = ("wnut17", "weibo", "msra-2k", "14lap", "14res", "15res", "16res", "conll04", "ade")
# benchmarks/speed.py times these corpora's models.
TIMED = ("bc5cdr-1000", "ecommerce-2000")

# Dotted keys of params.yaml, with their values.
Changes = dict[str, Any]


def workspaces(data: Path) -> dict[str, tuple[list[Any], dict[str, Changes]]]:
    """For each workspace, the options of `relook init`, and its runs in order."""
    planned: dict[str, tuple[list[Any], dict[str, Changes]]] = {}
    for name in PAIRS:
        corpus, size = name.split("-")
        files = {"train": f"train-{size}", "dev": "dev", "test": "test", "knowledge": "knowledge"}
        options = [f"--{key}={data}/pairs/{corpus}/{file}.jsonl.xz" for key, file in files.items()]
        planned[name] = options, {f"{name}-quick": {"folds": []}, name: {}}
        more = [*options, f"--unlabelled={data}/pairs/{corpus}/unlabelled.jsonl.xz"]
        full: Changes = {"names.control": False}
        quick = full | {"folds": []}
        runs = {f"{name}-unlabelled-quick": quick, f"{name}-unlabelled": full}
        if name in TIMED:
            runs[f"{name}-fast"] = fast = quick | {"profile": "fast"}
            runs[f"{name}-student"] = fast | {"tune.max_lookup_rate": 0.0}
        planned[f"{name}-unlabelled"] = more, runs
    for name in PRESETS:
        planned[name] = ["--preset", name, "--data", data], {name: {}}
    planned["bc5cdr-links"] = (
        ["--preset", "bc5cdr", "--data", data, "--quick"],
        {"bc5cdr-links": {}},
    )
    abstracts = f"{data}/pairs/bc5cdr/upstream/CDR_TestSet.PubTator.txt.gz"
    lists = [f"--knowledge={data}/pairs/bc5cdr/knowledge.jsonl.xz", f"--test={abstracts}"]
    planned["bc5cdr-lists-only"] = lists, {"bc5cdr-lists-only": {}}
    return planned


def run_all(name: str, init: list[Any], runs: dict[str, Changes], options: Any) -> None:
    workspace = options.folder / name
    with (options.folder / f"{name}.log").open("a") as log:

        def call(*command: Any, cwd: Path = workspace) -> None:
            arguments = [sys.executable, "-m", *map(str, command)]
            subprocess.run(arguments, cwd=cwd, stdout=log, stderr=log, check=True)

        if not workspace.exists():
            call("relook", "init", workspace, *init, cwd=options.folder)
            call("dvc", "config", "cache.type", "hardlink,copy")
            shutil.copyfile(workspace / "params.yaml", workspace / "initial.yaml")
        for run, own in runs.items():
            is_timed = run.startswith((*TIMED, "bc5cdr-lists")) and "-unlabelled" not in run
            # A GPU's scores do not depend on the int8 export, which takes longer than the rest.
            precision = "fp32" if options.no_int8 else "auto"
            changes = dict(options.set) | own
            changes |= {"package.precision": precision, "tracking.model": None}
            shutil.copyfile(workspace / "initial.yaml", workspace / "params.yaml")
            change(workspace / "params.yaml", changes)
            call("relook", "run")
            record(workspace, options.results / f"{run}.json", init, changes, options.data)
            for kept in ("model", "control") if is_timed else ():
                target = options.folder / "models" / run / kept
                shutil.copytree(workspace / "artifacts" / kept, target, dirs_exist_ok=True)
    if not options.keep:
        shutil.rmtree(workspace)


def change(file: Path, changes: Changes) -> None:
    params = YAML().load(file)
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        (params[section] if section else params)[name] = value
    YAML().dump(params, file)


def record(workspace: Path, file: Path, init: list[Any], changes: Changes, data: Path) -> None:
    """Its settings are those that `init` writes, and the changes."""
    run = json.loads((workspace / "reports/run.json").read_text())
    tuning = json.loads((workspace / "artifacts/tuning.json").read_text()) or {"trials": []}
    default = {"tracking.model": None, "package.precision": "auto"}
    kept = {
        "init": [str(option).replace(str(data), "DATA") for option in init],
        "changes": {k: value for k, value in changes.items() if default.get(k, ...) != value},
        "encoder": run["params"]["encoder"]["name"] if run["tuning"] else None,
        **{k: run[k] for k in ("encoder_revision", "metrics", "tuning", "int8", "data_sha256")},
        **{k: run[k] for k in ("commit", "hardware", "seconds")},
        "dev_trials": [
            [t[k] for k in ("threshold", "blend", "cost", "f1")] for t in tuning["trials"]
        ],
        "stage_seconds": {name: stage["seconds"] for name, stage in run["stages"].items()},
    }
    rounded = json.loads(json.dumps(kept), parse_float=lambda number: round(float(number), 4))
    file.write_text(json.dumps(rounded, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def main() -> None:
    def setting(text: str) -> tuple[str, Any]:
        key, _, value = text.partition("=")
        return key, YAML().load(value)

    def absolute(path: str) -> Path:
        return Path(path).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=absolute)
    parser.add_argument("names", nargs="*", help="Runs, such as bc5cdr-200-quick. By default, all.")
    parser.add_argument("--data", type=absolute, required=True)
    parser.add_argument("--results", type=absolute, default=RESULTS)
    parser.add_argument("--set", type=setting, action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--jobs", type=int, default=1, help="Workspaces at a time.")
    parser.add_argument("--no-int8", action="store_true", help="For a GPU: export nothing.")
    parser.add_argument("--keep", action="store_true", help="Do not delete the workspaces.")
    options = parser.parse_intermixed_args()
    planned = {
        name: (init, chosen)
        for name, (init, runs) in workspaces(options.data).items()
        if (chosen := {run: own for run, own in runs.items() if run in (options.names or runs)})
    }
    if unknown := set(options.names).difference(*(runs for _, runs in planned.values())):
        parser.error(f"there is no run {', '.join(sorted(unknown))}")
    for folder in (options.folder, options.results):
        folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = {n: pool.submit(run_all, n, *planned[n], options) for n in planned}
    if failed := {name: job.exception() for name, job in jobs.items() if job.exception()}:
        sys.exit(f"These failed; their logs are in {options.folder}: {failed}")


if __name__ == "__main__":
    main()
