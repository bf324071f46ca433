"""Relook's speed beside its peers': `python benchmarks/speed.py FOLDER --data DATA`.

Models and indices are built in FOLDER if they are not there. Each part that is run replaces its
figures in results/speed.json or, with --gpu, in results/speed-gpu.json.
Those of training on a processor without bf16 are kept apart, as `training_fp32`.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from racing import commands
from racing.workspaces import RECIPES, build_models, describe, prepare
from record import RESULTS

from relook.pipeline.record import library_commit
from relook.storage import read_json, write_json

YARDSTICKS = ("pipeline", "tuned_pipeline", "bare_int8", "first_look")
TRAINERS = ("trainer", "tuned_trainer", "relook")


def prediction(options: argparse.Namespace) -> dict[str, Any]:
    others = [name for name in YARDSTICKS if not (options.gpu and name == "bare_int8")]
    profiles = {folder: build_models(folder) for folder in _workspaces(options)}
    figures = {}
    for folder, chosen in profiles.items():
        names = [*others, *chosen] * options.rounds
        figures[folder.name] = _race("predicting", names, folder, options.texts)
        figures[folder.name]["params"]["chosen"] = chosen
    return figures


def training(options: argparse.Namespace) -> dict[str, Any]:
    names = list(TRAINERS) * options.rounds
    folders = _workspaces(options)
    return {one.name: _race("training", names, one, options.training_texts) for one in folders}


PARTS: dict[str, Callable[[argparse.Namespace], dict[str, Any]]] = {
    "prediction": prediction,
    "training": training,
    "lookups": lambda given: _in_a_new_process(
        "racing.lookups", "measure", given.folder, given.data
    ),
    "streaming": lambda options: commands.streaming(options.folder, options.data),
    "starting": lambda _: commands.starting(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).absolute())
    parser.add_argument("--data", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--corpora", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--texts", type=int, default=500, help="Test texts to predict.")
    parser.add_argument("--rounds", type=int, default=3, help="The quickest counts.")
    parser.add_argument("--training-texts", type=int, default=192)
    parser.add_argument("--gpu", action="store_true", help="Give all contestants the GPU.")
    options = parser.parse_args()
    if "training" in options.parts and not find_spec("accelerate"):
        sys.exit("the training part needs `pip install -e '.[benchmarks]'`.")
    if not options.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    machine = _in_a_new_process("relook.pipeline.record", "hardware")
    if options.gpu and not machine["gpu"]:
        sys.exit("--gpu needs a CUDA device, and torch finds none.")
    file = RESULTS / ("speed-gpu.json" if options.gpu else "speed.json")
    for part in options.parts:
        started, commit = time.monotonic(), library_commit()
        run = {"metrics": PARTS[part](options), "commit": commit, "hardware": machine}
        run["seconds"] = round(time.monotonic() - started, 1)
        is_apart = part == "training" and machine["training_precision"] == "float32"
        name = "training_fp32" if is_apart else part
        write_json(file, (read_json(file) if file.is_file() else {}) | {name: run})


def _workspaces(options: argparse.Namespace) -> list[Path]:
    return [prepare(options.folder, corpus, options.data) for corpus in options.corpora]


def _race(module: str, names: list[str], folder: Path, texts: int) -> dict[str, Any]:
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for name in names:
        result = _in_a_new_process(f"racing.{module}", name, folder, texts)
        print(folder.name, name, result, file=sys.stderr)
        runs[name].append(result)
    return {"params": describe(folder)} | {name: _quickest(each) for name, each in runs.items()}


def _quickest(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Whatever else the machine does can only add time."""
    times = [run["seconds"] for run in runs]
    return runs[times.index(min(times))] | {"seconds_each_round": times}


def _in_a_new_process(module: str, function: str, *arguments: Any) -> Any:
    """So that no contestant inherits another's threads, memory or imports."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, module, function, *arguments).result()


def _call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(module), function)(*arguments)


if __name__ == "__main__":
    main()
