"""Training the base model and the fold models."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from relook.document import Document
from relook.evaluation.scores import entity_counts
from relook.models.alignment import align, decode
from relook.models.tagger import Tagger
from relook.settings import EncoderSettings, TrainSettings
from relook.text.units import unit_kind
from relook.training.loop import train
from relook.training.loss import TaggedRow, tagging_loss
from relook.training.state import Trained


def new_tagger(corpus: Sequence[Document], settings: EncoderSettings, seed: int) -> Tagger:
    """`corpus` is the whole training set, so that all of a run's models share tags and units."""
    labels = sorted({entity.label for document in corpus for entity in document.entities})
    units = unit_kind(settings.units, (document.text for document in corpus))
    torch.manual_seed(seed)
    return Tagger.from_encoder(settings, labels=labels, units=units)


def train_tagger(
    tagger: Tagger,
    documents: Sequence[Document],
    dev: Sequence[Document],
    *,
    settings: TrainSettings,
    seed: int,
    title: str,
    keep: int = 1,
    storage: torch.dtype = torch.float32,
    resume: Path | None = None,
) -> Trained:
    dev_units = [tagger.splitter.split(document.text) for document in dev]
    return train(
        tagger,
        tagged_rows(tagger, documents),
        loss=partial(tagging_loss, tagger),
        dev_f1=lambda: entity_counts(dev, map(decode, dev_units, tagger.read(dev_units))).f1,
        settings=settings,
        seed=seed,
        title=title,
        keep=keep,
        storage=storage,
        resume=resume,
    )


def tagged_rows(tagger: Tagger, documents: Sequence[Document]) -> list[TaggedRow]:
    rows: list[TaggedRow] = []
    for document in documents:
        units = tagger.splitter.split(document.text)
        path = tagger.tags.encode(align(document.entities, units).spans, len(units))
        for window in tagger.windows(units):
            tags = path[window.start : window.end]
            rows.append(TaggedRow(tagger.row(units, window), tags, [1.0] * len(tags)))
    return rows
