"""Whole commands: their memory on a stream, and how soon they start."""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from scale import measure

import relook
from relook.corpus.reader import read_corpus
from relook.pipeline import layout
from relook.pipeline.runner import run_pipeline
from relook.pipeline.workspace import create_workspace, preset_changes
from relook.settings import ReadingSettings

SENTENCES = (10_000, 100_000)
_WORDS_A_SENTENCE = 6
_REPEATS = 3
_IMPORT_A_STAGE = """
import atexit, gc, runpy, sys, relook.cli.main, relook.pipeline.runner
gc.set_threshold(100_000), atexit.register(gc.freeze)  # As the command does.
runpy.run_path(sys.argv[1])
"""


def streaming(folder: Path, data: Path) -> dict[int, dict[str, float]]:
    """Short stretches of WNUT-17, nearly all different, so that every cache fills."""
    files = preset_changes("wnut17", data)
    corpora = (
        read_corpus(Path(files[f"data.{s}"]), ReadingSettings()) for s in ("train", "dev", "test")
    )
    words = [
        word for one in corpora for document in one.documents for word in document.text.split()
    ]
    model, figures = _example(folder) / layout.MODEL, {}
    with tempfile.TemporaryDirectory() as scratch:
        for count in SENTENCES:
            lines = (" ".join(words[n : n + _WORDS_A_SENTENCE]) + "\n" for n in range(count))
            Path(scratch, "input").write_text("".join(lines), encoding="utf-8")
            figures[count] = measure("predict", model, Path(scratch, "input"), "--format", "text")
    return figures


def starting() -> dict[str, float]:
    """Seconds until a stage's own work begins, and for all of `relook --help`."""
    figures = {"--help": _seconds("-m", "relook", "--help")}
    for script in sorted(layout.bundled("stages").glob("*.py")):
        if not script.stem.startswith("train_"):
            figures[script.stem] = _seconds("-c", _IMPORT_A_STAGE, str(script))
    quantising = Path(relook.__file__).parent / "extractor" / "quantising.py"
    figures["package, with int8"] = _seconds("-c", _IMPORT_A_STAGE, str(quantising))
    return figures


def _example(folder: Path) -> Path:
    workspace = folder / "example"
    if not (workspace / layout.MODEL).is_dir():
        create_workspace(workspace, {})
        with chdir(workspace):
            run_pipeline([])
    return workspace


def _seconds(*arguments: str) -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return round(min(once() for _ in range(_REPEATS)), 2)
