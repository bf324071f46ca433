"""Making and opening a model of either family."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from relook.document import Document
from relook.models.encoder import fetch_encoder
from relook.models.hardware import best_device, has_bfloat16
from relook.models.model import Model
from relook.models.span.extractor import SpanExtractor
from relook.models.span.schema import find_schema
from relook.models.tagger import Tagger
from relook.settings import EncoderSettings, SpanSettings
from relook.text.units import unit_kind


def new_model(
    corpus: Sequence[Document],
    encoder: EncoderSettings,
    span: SpanSettings | None = None,
    *,
    seed: int,
    second_look: bool = False,
) -> Model:
    """A span extractor if there are `span` settings, and else a tagger.

    `corpus` is the whole training set, so that all of a run's models share labels and units.
    """
    units = unit_kind(encoder.units, (document.text for document in corpus))
    schema = find_schema(corpus)
    torch.manual_seed(seed)
    parts = fetch_encoder(encoder.name, encoder.layers)
    shared: dict[str, Any] = {"units": units, "window": encoder.window}
    if span:
        described = {"schema": asdict(schema), "settings": span.model_dump()}
        return SpanExtractor(*parts, **described, **shared).to(best_device())
    return Tagger(*parts, labels=schema.labels, hinted=second_look, **shared).to(best_device())


def load_model(folder: Path, *, second_look: bool = False, int8: bool = False) -> Model:
    if (folder / SpanExtractor.description_file).is_file():
        return SpanExtractor.load(folder, int8=int8)
    return Tagger.load(folder, int8=int8, hinted=second_look)


def load_teacher(folder: Path) -> Model:
    """A model whose scores only teach another. So bf16 is exact enough, where there is any."""
    model = load_model(folder)
    model.in_bfloat16 = has_bfloat16(model.device)
    return model
