"""Relook's speed beside its peers': `python benchmarks/speed.py FOLDER CORPUS --data DATA`.

FOLDER is benchmarks/accuracy.py's, which holds the models. Each system runs in a new process. The
figures replace the corpus's in results/speed.json or, with --gpu, in results/speed-gpu.json.
"""

import argparse
import gc
import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import Any

import peers
from accuracy import RESULTS, TIMED
from peers import ABSTRACTS, Predict, control, split

import relook
from relook.metrics import entity_counts
from relook.pipeline.record import hardware, library_commit
from relook.settings import EncoderSettings, TrainSettings

RELOOK = [sys.executable, "-m", "relook"]

Figures = dict[str, Any]


def timed(predict: Predict, options: Any) -> Figures:
    """On test, after a warm-up on dev. A GPU reads all training texts too, to be kept busy."""
    gold = split(options, "test")
    gold = gold if options.gpu else gold[:: len(gold) // options.texts or 1][: options.texts]
    texts = [one.text for one in gold + (split(options, "train") if options.gpu else [])]
    predict([one.text for one in split(options, "dev")[: 500 if options.gpu else 8]])
    gc.collect()  # What loading left is not the prediction's.
    started = time.perf_counter()
    found = predict(texts)
    seconds = time.perf_counter() - started
    return {
        "texts": len(texts),
        "seconds": round(seconds, 3),
        "characters_a_second": round(sum(map(len, texts)) / seconds),
        "f1": round(entity_counts(gold, found[: len(gold)]).f1, 4) if found else None,
    }


def profile(folder: Path, options: Any) -> Figures:
    started = time.perf_counter()
    model = relook.load(folder)
    loading = time.perf_counter() - started
    figures, latencies = timed(model.predict, options), []
    for document in split(options, "dev")[-50:]:
        started = time.perf_counter()
        model.predict(document.text)
        latencies.append(1000 * (time.perf_counter() - started))
    return figures | {
        "runtime": None if model.lists else model.first.network.runtime,
        "load_seconds": round(loading, 2),
        "first_answer_seconds": None if options.gpu else first_answer(folder),
        "median_ms": round(statistics.median(latencies), 1),
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def first_answer(folder: Path) -> float:
    """From starting `relook predict` on the model's export to its first line. A median of nine."""
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        command("export", folder, "--out", scratch)
        for _ in range(9):
            started = time.perf_counter()
            with subprocess.Popen([*RELOOK, "predict", scratch], stdin=PIPE, stdout=PIPE) as run:
                os.write(run.stdin.fileno(), b"Naloxone reverses clonidine.\n")
                json.loads(run.stdout.readline())
                seconds.append(time.perf_counter() - started)
    return round(statistics.median(seconds), 2)


def command(*arguments: Any) -> None:
    subprocess.run([*RELOOK, *arguments], capture_output=True, check=True)


def epoch(trainer: Callable[[Any, list[Any], str], Callable[[], Any]], options: Any) -> Figures:
    """One epoch of the corpus's training texts, after a few steps that load the GPU's kernels."""
    import torch

    from relook.models.families import new_model
    from relook.training.first_look import first_look_examples, labelled

    corpus, name = split(options, "train-N"), control(options).description.encoder
    for part in (corpus[:48], corpus):
        model = new_model(corpus, EncoderSettings(name=name), seed=0)
        run = trainer(model, first_look_examples(model, labelled(model, part)), name)
        started = time.perf_counter()
        run()
        torch.cuda.synchronize()
    return {"texts": len(corpus), "seconds": round(time.perf_counter() - started, 3)}


def relook_trainer(model: Any, examples: list[Any], _: str) -> Callable[[], Any]:
    from relook.training.loop import train

    once = TrainSettings(epochs=1)
    return partial(train, model, examples, dev_f1=lambda: 0.0, settings=once, seed=0, title="epoch")


def peer(make: Callable[[Any], Predict], options: Any) -> Figures:
    return timed(make(options), options)


def with_rules(options: Any) -> Figures:
    """The lists, with a rule for each training name. It bounds the cost of rules and ids."""
    names = sorted({(e.text, e.label) for one in split(options, "train") for e in one.entities})
    with tempfile.TemporaryDirectory() as scratch:
        rules, out = Path(scratch, "rules.json"), Path(scratch, "ruled/model")
        rules.write_text(json.dumps([{"name": name, "label": label} for name, label in names]))
        lists = options.folder / "models/bc5cdr-lists-only/model"
        command("knowledge", "swap", lists, "--rules", rules, "--out", out)
        return timed(relook.load(out).predict, options) | {"rules": len(names)}


def systems(options: Any) -> dict[str, Callable[[Any], Figures]]:
    """Of Relook's profiles, those that have been trained."""
    if options.corpus == ABSTRACTS:
        runs = {"lists_only": "bc5cdr-lists-only", "quick": "bc5cdr-1000-quick"}
        others = {"entity_ruler": partial(peer, peers.entity_ruler), "with_rules": with_rules}
    else:
        runs = {name: f"{options.corpus}-{name}" for name in ("quick", "fast", "student")}
        runs["full"] = options.corpus
        last = peers.bare_encoder if options.gpu else peers.spacy_pipeline
        others = {
            make.__name__: partial(peer, make)
            for make in (peers.tuned_pipeline, peers.peer_model, last)
        }
        if options.gpu:
            others["tuned_trainer"] = partial(epoch, peers.tuned_trainer)
            others["training"] = partial(epoch, relook_trainer)
    folders = {name: options.folder / f"models/{run}/model" for name, run in runs.items()}
    return others | {name: partial(profile, one) for name, one in folders.items() if one.is_dir()}


def measured(system: Callable[[Any], Figures], options: Any) -> Figures:
    with redirect_stdout(sys.stderr):
        return system(options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("corpus", choices=[*TIMED, ABSTRACTS])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--texts", type=int, default=500, help="How many a CPU predicts.")
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()
    if not options.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    figures, spawning = {}, multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as process:
        for name, system in systems(options).items():
            figures[name] = process.submit(measured, system, options).result()
            print(name, figures[name], file=sys.stderr)
        machine = process.submit(hardware).result() | {"cores": len(os.sched_getaffinity(0))}
    file = options.results / ("speed-gpu.json" if options.gpu else "speed.json")
    whole = json.loads(file.read_text()) if file.is_file() else {}
    whole[options.corpus] = {"systems": figures, "commit": library_commit(), "hardware": machine}
    file.write_text(json.dumps(whole, indent=1) + "\n")


if __name__ == "__main__":
    main()
