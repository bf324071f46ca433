"""Relook's speed beside its peers': `python benchmarks/speed.py FOLDER --data DATA`.

Models and indices are built in FOLDER if they are not there. Each part, on each corpus, replaces
its own figures as it ends, in results/speed.json or, with --gpu, in results/speed-gpu.json.
Prediction keeps figures for each set of instructions, and training for each precision.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from racing import commands
from racing.workspaces import RECIPES, build_gpu_models, build_models, describe, prepare
from record import RESULTS, replace_part

from relook.pipeline.record import library_commit

YARDSTICKS = ("pipeline", "tuned_pipeline", "bare_int8", "first_look")
TRAINERS = ("trainer", "tuned_trainer", "relook")

# Figures, after the keys that they are kept under within their part.
Measured = Iterator[tuple[list[str], dict[Any, Any]]]


def prediction(options: argparse.Namespace) -> Measured:
    others = [name for name in YARDSTICKS if not (options.gpu and name == "bare_int8")]
    instructions = "+".join(_hardware()["instructions"]) or "other"
    for folder in _workspaces(options):
        chosen = build_gpu_models(folder) if options.gpu else build_models(folder)
        figures = _race("predicting", [*others, *chosen] * options.rounds, folder, options.texts)
        figures["params"]["chosen"] = chosen
        yield [instructions, folder.name], figures


def training(options: argparse.Namespace) -> Measured:
    names, precision = list(TRAINERS) * options.rounds, _hardware()["training_precision"]
    for folder in _workspaces(options):
        yield [precision, folder.name], _race("training", names, folder, options.training_texts)


def lookups(options: argparse.Namespace) -> Measured:
    yield [], _in_a_new_process("racing.lookups", "measure", options.folder, options.data)


def streaming(options: argparse.Namespace) -> Measured:
    yield [], commands.streaming(options.folder, options.data)


def starting(_: argparse.Namespace) -> Measured:
    yield [], commands.starting()


PARTS: dict[str, Callable[[argparse.Namespace], Measured]] = {
    part.__name__: part for part in (prediction, training, lookups, streaming, starting)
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
    parser.add_argument("--random-encoder", action="store_true", help="Fetch no weights.")
    options = parser.parse_args()
    if "training" in options.parts and not find_spec("accelerate"):
        sys.exit("the training part needs `pip install -e '.[benchmarks]'`.")
    if not options.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if options.gpu and not _hardware()["gpu"]:
        sys.exit("--gpu needs a CUDA device, and torch finds none.")
    file = RESULTS / ("speed-gpu.json" if options.gpu else "speed.json")
    commit = library_commit()  # Now, since the first record makes the checkout dirty.
    for part in options.parts:
        for keys, metrics in PARTS[part](options):
            run = {"metrics": metrics, "commit": commit, "hardware": _hardware()}
            replace_part(file, [part, *keys], run)


@cache
def _hardware() -> Any:
    return _in_a_new_process("relook.pipeline.record", "hardware")


def _workspaces(options: argparse.Namespace) -> list[Path]:
    return [
        prepare(options.folder, corpus, options.data, random_encoder=options.random_encoder)
        for corpus in options.corpora
    ]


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
