"""Training the base model and the fold models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from relook.document import Document
from relook.errors import warn
from relook.metrics import overall_f1
from relook.models.alignment import decode
from relook.models.model import Model
from relook.models.rows import Example
from relook.models.span.relations import add_subjects, link, relation_examples
from relook.settings import TrainSettings
from relook.training.loop import train
from relook.training.state import Trained


def train_first_look(
    model: Model,
    documents: Sequence[Document],
    dev: Sequence[Document],
    *,
    settings: TrainSettings,
    seed: int,
    title: str,
    relations: bool = False,
    keep: int = 1,
    storage: torch.dtype = torch.float32,
    resume: Path | None = None,
) -> Trained:
    """Without `relations`, only entities are taught and scored."""
    examples = first_look_examples(model, documents, relations=relations)
    model.start_from_prior(examples)
    trained = train(
        model,
        examples,
        dev_f1=dev_scorer(model, dev, relations=relations),
        settings=settings,
        seed=seed,
        title=title,
        keep=keep,
        storage=storage,
        resume=resume,
    )
    if not any(checkpoint.dev_f1 for checkpoint in trained.checkpoints):
        warn(
            f"{title} found nothing right on dev in any epoch. It needs more epochs or more "
            "texts, or another train.learning_rate."
        )
    return trained


def dev_scorer(model: Model, dev: Sequence[Document], *, relations: bool) -> Callable[[], float]:
    units = [model.splitter.split(document.text) for document in dev]
    gold = dev if relations else [replace(document, relations=[]) for document in dev]

    def dev_f1() -> float:
        outcomes = model.read(units)
        found = list(map(decode, units, outcomes))
        return overall_f1(gold, link(model, units, outcomes, found) if relations else found)

    return dev_f1


def first_look_examples(
    model: Model, documents: Sequence[Document], *, relations: bool = False
) -> list[Example]:
    examples: list[Example] = []
    for document in documents:
        units = model.splitter.split(document.text)
        targets = model.targets(document.entities, units)
        if relations:
            add_subjects(model, units, document, targets)
        for start, end, *_ in model.windows(units):
            row = model.row(units.pieces[start:end])
            examples.append(Example(row, targets[start:end], [1.0] * (end - start)))
        if relations:
            examples += relation_examples(model, units, document)
    return examples
