"""Training a first look: the base model, its control, and the fold models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from relook.document import Document
from relook.errors import warn
from relook.metrics import overall_f1
from relook.models.model import Model
from relook.models.rows import Example
from relook.models.span.relations import add_subjects, relation_examples, with_relations
from relook.models.spans import Decoding
from relook.settings import TrainSettings
from relook.tokenization import TokenBatch
from relook.training.loop import train
from relook.training.matches import marked
from relook.training.state import Trained


class Labelled(NamedTuple):
    """Documents, and their tokens with any listed names marked."""

    documents: Sequence[Document]
    tokens: TokenBatch

    def take(self, numbers: Sequence[int]) -> "Labelled":
        return Labelled([self.documents[n] for n in numbers], self.tokens.take(np.array(numbers)))


def labelled(model: Model, documents: Sequence[Document], matches: Path | None = None) -> Labelled:
    return Labelled(documents, marked(model.splitter, [one.text for one in documents], matches))


def train_first_look(
    model: Model,
    corpus: Labelled,
    dev: Labelled,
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
    examples = first_look_examples(model, corpus, relations=relations)
    model.network.start_from_prior(examples)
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


def dev_scorer(model: Model, dev: Labelled, *, relations: bool) -> Callable[[], float]:
    relations = relations and model.task == "span"  # A tagger is not scored on what it cannot find.
    gold = [one if relations else replace(one, relations=[]) for one in dev.documents]

    def dev_f1() -> float:
        first = model.read(dev.tokens)
        found = best_documents(model, dev.tokens, first)
        return overall_f1(
            gold, with_relations(model, dev.tokens, first, found) if relations else found
        )

    return dev_f1


def best_documents(model: Model, tokens: TokenBatch, decoding: Decoding) -> list[Document]:
    spans = decoding.spans(0.5)
    return list(map(Document, tokens.texts, spans[spans.best].entities(tokens, model.labels)))


def first_look_examples(
    model: Model, corpus: Labelled, *, relations: bool = False
) -> list[Example]:
    """One for each window, in order, and then any for relations."""
    documents, tokens = corpus
    targets = model.targets(model.teachable(documents, tokens), len(tokens))
    if relations:
        add_subjects(model, tokens, documents, targets)
    start, end = model.windows(tokens).T[:2]
    examples = [
        Example(row, targets[first:last], np.ones(last - first, np.float32))
        for row, first, last in zip(model.rows(tokens, start, end), start, end, strict=True)
    ]
    return examples + list(relation_examples(model, tokens, documents) if relations else ())
