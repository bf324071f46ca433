"""Questions about training sentences, from models that never saw them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from relook.document import Document
from relook.models.tagger import Tagger
from relook.progress import progress_bar
from relook.settings import SampleSettings
from relook.storage import read_json
from relook.text.chunks import in_chunks
from relook.uncertainty.components import Component, novel_components
from relook.uncertainty.questions import Question, ask
from relook.uncertainty.readings import first_look


def sample_fold(
    folder: Path, corpus: Sequence[Document], settings: SampleSettings
) -> Iterator[dict[str, Any]]:
    """Each checkpoint in turn, best first, adds the components that the earlier ones lack."""
    fold = read_json(folder / "fold.json")
    held_out = sorted(set(range(len(corpus))) - set(fold["trained_on"]))
    # Without uncertainty, every checkpoint would ask the same.
    checkpoints = fold["checkpoints"] if settings.uncertainty else fold["checkpoints"][:1]
    earlier: dict[int, list[Component]] = {number: [] for number in held_out}
    with progress_bar(f"sample {folder.name}", total=len(checkpoints) * len(held_out)) as advance:
        for checkpoint in checkpoints:
            tagger = Tagger.load(folder / checkpoint)
            chunks = in_chunks(corpus[number].text for number in held_out)
            readings = (r for chunk in chunks for r in first_look(tagger, chunk, settings))
            for number, reading in zip(held_out, readings, strict=True):
                found = reading.components(settings.threshold)
                novel = novel_components(found, earlier[number], settings.overlap)
                earlier[number] += novel
                for question in _about(novel, ask(tagger, reading, found, settings), settings):
                    yield {"sentence": number, "checkpoint": checkpoint, "question": question}
                advance(1)


def _about(
    novel: list[Component], questions: list[Question], settings: SampleSettings
) -> list[Question]:
    """Questions with a novel component. They still mask their others, as in prediction."""
    units = {unit for component in novel for unit in range(*component)}
    return [
        q for q in questions if not settings.uncertainty or any(c.start in units for c in q.masked)
    ]
