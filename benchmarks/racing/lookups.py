"""Look-ups a second in the embedded index, with real names as the queries."""

import random
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from relook.corpus.reader import read_corpus
from relook.knowledge.base import read_entries
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index, open_source
from relook.pipeline.workspace import preset_changes
from relook.settings import KnowledgeSettings, ReadingSettings

SUBJECTS = (200_000, 2_000_000)
_QUERIES = 2000


def measure(folder: Path, data: Path) -> dict[int, dict[str, float]]:
    corpus = read_corpus(Path(preset_changes("msra", data)["data.test"]), ReadingSettings())
    # Distinct, so that the cache answers none.
    names = sorted({e.text for document in corpus.documents for e in document.entities})
    queries = random.Random(0).sample(names, _QUERIES)
    figures = {}
    for count in SUBJECTS:
        source = open_source(build(folder, data, count))
        figures[count] = {}
        for kind, by_name in (("exact", True), ("bm25", False)):
            started = time.perf_counter()
            found = source.search(queries, 3, by_name=by_name)
            figures[count][f"{kind}_a_second"] = round(_QUERIES / (time.perf_counter() - started))
            figures[count][f"{kind}_found"] = sum(map(bool, found)) / _QUERIES
    return figures


def build(folder: Path, data: Path, count: int) -> Path:
    index = folder / f"index-{count}"
    if not index.is_dir():
        build_index(islice(_subjects(data), count), index)
    return index


def _subjects(data: Path) -> Iterator[Entry]:
    """The real subjects, and then their facts again under titles made of two real ones."""
    files = preset_changes("msra", data)["knowledge.files"]
    real, rng = list(read_entries(KnowledgeSettings(files=files))), random.Random(0)
    rng.shuffle(real)
    yield from real
    for subject in cycle(real):
        yield Entry(subject.title + rng.choice(real).title, subject.facts)
