"""Training the fusion model on the fold models' questions, and on texts with swapped names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from relook.chunks import in_chunks
from relook.document import Document, Hit
from relook.fusion.inputs import question_row
from relook.fusion.second_look import Asked, SecondLook, blend_all
from relook.metrics import entity_counts
from relook.models.alignment import decode
from relook.models.model import Model
from relook.models.rows import Example
from relook.progress import tracked
from relook.settings import FusionSettings, SampleSettings, Settings
from relook.text.units import Units
from relook.training.loop import train
from relook.training.state import Trained
from relook.uncertainty.questions import Question, ask
from relook.uncertainty.readings import Reading, first_look

# The blend is tuned later. Epochs are compared at an even one.
_BLEND_FOR_DEV = 0.5


def fusion_examples(
    model: Model,
    corpus: Sequence[Document],
    retrieved: Iterable[dict[str, Any]],
    settings: FusionSettings,
) -> Iterator[Example]:
    number = None
    for record in retrieved:
        if record["sentence"] != number:
            number = record["sentence"]
            units = model.splitter.split(corpus[number].text)
            gold = model.targets(corpus[number].entities, units)
        question = Question.from_json(record["question"])
        hits = {query: [Hit(**hit) for hit in found] for query, found in record["hits"].items()}
        yield _example(model, units, gold, question, hits, settings)


def swapped_examples(
    look: SecondLook, base: Model, swapped: Sequence[Document], settings: SampleSettings
) -> Iterator[Example]:
    """The base model's questions. It was not trained on these texts, so no folds are needed."""
    documents = iter(swapped)
    chunks = in_chunks(document.text for document in swapped)
    for chunk in tracked(chunks, "swapped names", total=len(swapped)):
        asked = _asked(look.model, first_look(base, chunk, settings), settings)
        hits = look.look_up(asked)
        for reading, questions in asked:
            gold = look.model.targets(next(documents).entities, reading.units)
            for question in questions:
                yield _example(look.model, reading.units, gold, question, hits, look.settings)


def _asked(model: Model, readings: Sequence[Reading], settings: SampleSettings) -> Asked:
    return [(r, ask(model, r, r.components(settings.threshold), settings)) for r in readings]


def _example(
    model: Model,
    units: Units,
    gold: Sequence[Any],
    question: Question,
    hits: Mapping[str, Sequence[Hit]],
    settings: FusionSettings,
) -> Example:
    """Units in a component weigh 1 in the loss, the rest of the sentence `alpha`."""
    return Example(
        question_row(model, units, question, hits, settings),
        gold[question.window.start : question.window.end],
        [1.0 if in_doubt else settings.alpha for in_doubt in question.in_doubt],
    )


def train_fusion(
    look: SecondLook,
    examples: Sequence[Example],
    dev: Sequence[Document],
    dev_readings: Sequence[Reading],
    settings: Settings,
    resume: Path | None = None,
) -> Trained:
    asked = _asked(look.model, dev_readings, settings.sample)
    hits = look.look_up(asked)

    def dev_f1() -> float:
        outcomes = blend_all(look.model, asked, look.answer(asked, hits), _BLEND_FOR_DEV)
        return entity_counts(dev, map(decode, (r.units for r in dev_readings), outcomes)).f1

    look.model.start_from_prior(examples)
    return train(
        look.model,
        examples,
        dev_f1=dev_f1,
        settings=settings.train.model_copy(update={"epochs": settings.fusion.epochs}),
        seed=settings.seed,
        title="fusion",
        resume=resume,
    )
