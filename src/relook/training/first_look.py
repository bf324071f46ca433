"""Training the base model and the fold models."""

from collections.abc import Sequence
from functools import partial

import torch

from relook.document import Document, Entity
from relook.errors import warn
from relook.evaluation.scores import entity_counts
from relook.models.alignment import align, decode
from relook.models.tagger import Tagger
from relook.settings import EncoderSettings, TrainSettings
from relook.text.units import UnitKind, is_unspaced
from relook.training.loop import Trained, train
from relook.training.loss import TaggedRow, tagging_loss


def new_tagger(corpus: Sequence[Document], settings: EncoderSettings, seed: int) -> Tagger:
    """`corpus` is the whole training set, so that all of a run's models share tags and units."""
    labels = sorted({entity.label for document in corpus for entity in document.entities})
    usual: UnitKind = "characters" if is_unspaced(d.text for d in corpus) else "words"
    torch.manual_seed(seed)
    units = usual if settings.units == "auto" else settings.units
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
    )


def tagged_rows(tagger: Tagger, documents: Sequence[Document]) -> list[TaggedRow]:
    rows: list[TaggedRow] = []
    unreachable: list[Entity] = []
    for document in documents:
        units = tagger.splitter.split(document.text)
        alignment = align(document.entities, units)
        unreachable += alignment.unreachable
        path = tagger.tags.encode(alignment.spans, len(units))
        for window in tagger.windows(units):
            tags = path[window.start : window.end]
            rows.append(TaggedRow(tagger.row(units, window), tags, [1.0] * len(tags)))
    if unreachable:
        warn(
            f"the tagger cannot reproduce {len(unreachable)} of the training entities, such as "
            f"{unreachable[0].text!r}: they overlap a longer one, or start or end inside a word. "
            "For the latter, set encoder.units to characters."
        )
    return rows
