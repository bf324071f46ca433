"""Questions and guesses about training sentences, from models that never saw them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from relook.chunks import in_chunks
from relook.document import Document, Entity
from relook.io import read_json
from relook.models.families import load_teacher
from relook.progress import progress_bar
from relook.settings import SampleSettings
from relook.uncertainty.components import Component, novel_components, units_in
from relook.uncertainty.questions import Question, ask
from relook.uncertainty.readings import Reading, first_look
from relook.uncertainty.samplers import LOWEST_THRESHOLD


class Sampled(NamedTuple):
    """`guesses` has each sentence's likely spans, with their mean probability over checkpoints."""

    questions: list[dict[str, Any]]
    guesses: list[dict[str, Any]]


def sample_fold(folder: Path, corpus: Sequence[Document], settings: SampleSettings) -> Sampled:
    """Each checkpoint in turn, best first, adds the components that the earlier ones lack."""
    fold = read_json(folder / "fold.json")
    held_out = sorted(set(range(len(corpus))) - set(fold["trained_on"]))
    # Without uncertainty, every checkpoint would ask the same.
    checkpoints = fold["checkpoints"] if settings.uncertainty else fold["checkpoints"][:1]
    earlier: dict[int, list[Component]] = {number: [] for number in held_out}
    totals = {number: Counter[Entity]() for number in held_out}
    questions = []
    with progress_bar(f"sample {folder.name}", total=len(checkpoints) * len(held_out)) as advance:
        for checkpoint in checkpoints:
            model = load_teacher(folder / checkpoint)
            chunks = in_chunks(corpus[number].text for number in held_out)
            readings = (r for chunk in chunks for r in first_look(model, chunk, settings))
            for number, reading in zip(held_out, readings, strict=True):
                found = reading.components(settings.threshold)
                novel = novel_components(found, earlier[number], settings.overlap)
                earlier[number] += novel
                questions += [
                    {"sentence": number, "checkpoint": checkpoint, "question": question}
                    for question in _about(novel, ask(model, reading, found, settings), settings)
                ]
                totals[number].update(_likely_entities(reading))
                advance(1)
    guesses = [
        {"number": n + 1, **_guesses(corpus[n], totals[n], len(checkpoints))} for n in held_out
    ]
    return Sampled(questions, guesses)


def _about(
    novel: list[Component], questions: list[Question], settings: SampleSettings
) -> list[Question]:
    """Questions with a novel component. They still mask their others, as in prediction."""
    units = units_in(novel)
    return [
        q for q in questions if not settings.uncertainty or any(c.start in units for c in q.masked)
    ]


def _likely_entities(reading: Reading) -> dict[Entity, float]:
    likely = {}
    for span, probability in reading.outcome.likely_spans(LOWEST_THRESHOLD).items():
        start, end = reading.units.offsets(span.start, span.end)
        likely[Entity(start, end, span.label, reading.units.text[start:end])] = probability
    return likely


def _guesses(gold: Document, totals: Counter[Entity], count: int) -> dict[str, Any]:
    means = [replace(e, score=round(total / count, 4)) for e, total in sorted(totals.items())]
    return {"gold": gold.to_dict(), "guesses": Document(gold.text, means).to_dict()}
