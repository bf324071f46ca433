"""Time and memory as knowledge and texts grow tenfold: `python benchmarks/scale.py MODEL`."""

import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from record import RESULTS, provenance

from relook.io import read_json, write_json
from relook.pipeline import layout

TRIPLES = (1_000_000, 10_000_000)
CHARACTERS = (100, 100_000, 1_000_000)
FACTS_A_SUBJECT = 5


def main(model: str) -> None:
    started = time.monotonic()
    metrics: dict[str, dict[int, dict[str, float]]] = {"index": {}, "predict": {}}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "input")
        for count in TRIPLES:
            write_triples(file, count)
            metrics["index"][count] = measure("knowledge", "index", file, "--out", f"{file}.index")
        for count in CHARACTERS:
            write_text(file, count)
            metrics["predict"][count] = measure("predict", model, file)
    run = {
        "metrics": metrics,
        "params": {
            "facts_a_subject": FACTS_A_SUBJECT,
            "model": read_json(Path(model, "model.json")),
        },
        **provenance(),
        "seconds": round(time.monotonic() - started, 1),
    }
    write_json(RESULTS / "scale.json", run)


def write_triples(file: Path, count: int) -> None:
    """Random Chinese triples. A subject's rows are as far apart as they can be."""
    rng = random.Random(0)
    characters = [chr(0x4E00 + number) for number in range(3000)]
    words = ["".join(rng.choices(characters, k=3)) for _ in range(50_000)]
    subjects = count // FACTS_A_SUBJECT
    with file.open("w", encoding="utf-8") as rows:
        for row in range(count):
            first, second = divmod(row % subjects, len(words))
            value = rng.choice(words) + rng.choice(words)
            rows.write(f"{words[first]}{words[second]},{rng.choice(words[:200])},{value}\n")


def write_text(file: Path, count: int) -> None:
    """The example's test sentences, repeated on one line."""
    lines = (layout.bundled(str(layout.EXAMPLE)) / "test.conll").read_text(encoding="utf-8")
    characters = cycle(" ".join(lines.split()[::2]) + " ")
    file.write_text("".join(next(characters) for _ in range(count)), encoding="utf-8")


def measure(*arguments: str | Path) -> dict[str, float]:
    started = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", "relook", *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"relook {arguments[0]} failed")
    result = {
        "seconds": round(time.monotonic() - started, 1),
        "peak_memory_mb": usage.ru_maxrss // 1024,
    }
    print(arguments[0], result, file=sys.stderr)
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
