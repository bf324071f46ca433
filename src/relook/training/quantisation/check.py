"""Giving a model folder its int8 encoders, if dev allows."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relook.document import Document
from relook.errors import RelookError, warn
from relook.inference.extractor import Extractor
from relook.inference.folder import Int8Check, read_model_manifest, write_model_manifest
from relook.inference.loading import load_extractor
from relook.metrics import entity_counts, overall_f1, share
from relook.models.families import INT8_FILE
from relook.models.model import Model
from relook.models.rows import Row
from relook.progress import say
from relook.settings import TuneSettings
from relook.tokenization import TokenBatch
from relook.training.dev_scores import with_dev_scores
from relook.training.quantisation.export import export_int8

MAX_F1_DROP = 0.003
_CALIBRATION_PIECES, _MOST_TEXTS = 6000, 1000
_FEW_TOKENS = 2
# On a small dev set, a few near ties decide the check, and each rounding tips them differently.
_ATTEMPTS = 3


class _OnDev(NamedTuple):
    f1: float
    precision: float
    lookup_rate: float

    def __str__(self) -> str:
        return (
            f"dev F1 {self.f1:.4f}, precision {self.precision:.4f}, "
            f"{self.lookup_rate:.1%} looked up"
        )


def add_int8(
    folder: Path,
    train: Sequence[Document],
    dev: Sequence[Document],
    limits: TuneSettings,
    *,
    trained_in: Path | None = None,
) -> None:
    """The rounding is fitted to training texts, so that dev is a fair check of it."""
    manifest, exact = read_model_manifest(folder), load_extractor(folder, "fp32")
    if trained_in:
        with_dev_scores(exact.first, trained_in)
    before, check = _measure(exact, dev), None
    del exact  # The export needs its memory.
    for seed in range(_ATTEMPTS):
        try:
            _export(folder, train, seed)
        except Exception as error:  # Any part of an encoder may defeat the exporter or the runtime.
            cause = str(error).strip().partition("\n")[0][:200]
            warn(f"the encoder cannot be exported to int8 ({cause}). A CPU will use fp32.")
            break
        after = _measure(load_extractor(folder, "int8"), dev)
        kept = manifest.precision == "int8" or (
            before.f1 - after.f1 <= MAX_F1_DROP
            and after.precision >= limits.min_precision
            and after.lookup_rate <= limits.max_lookup_rate
        )
        say(f"int8, attempt {seed + 1} of {_ATTEMPTS}: {after}. Without it: {before}.")
        check = Int8Check(fp32_f1=before.f1, int8_f1=after.f1, kept=kept)
        if kept:
            break
    if not (check and check.kept):
        for file in folder.glob(f"*/{INT8_FILE}"):
            file.unlink()
    write_model_manifest(folder, manifest.model_copy(update={"int8": check}))


def _export(folder: Path, train: Sequence[Document], seed: int) -> None:
    extractor = load_extractor(folder, "fp32")
    second = {"fusion": extractor.second.model} if extractor.second else {}
    texts = [one.text for one in random.Random(seed).sample(train, min(len(train), _MOST_TEXTS))]
    for name, model in ({"base": extractor.first} | second).items():
        say(f"int8: rounding the weights of the {'first' if name == 'base' else 'second'} look")
        export_int8(
            model, _typical_rows(model, extractor.mark(texts)[0]), folder / name / INT8_FILE
        )
    write_model_manifest(folder, read_model_manifest(folder))
    extractor = load_extractor(folder, "int8")
    for model in (extractor.first, *([extractor.second.model] if extractor.second else [])):
        model.read(model.splitter.split(["a", "a " * model.window]))  # Dev may lack such lengths.


def _measure(extractor: Extractor, dev: Sequence[Document]) -> _OnDev:
    found, looked_up = [], 0
    for trace in extractor.traces(document.text for document in dev):
        if trace.outage:
            raise RelookError(f"int8 would be checked on the {trace.outage}")
        found += trace.documents
        looked_up += int(trace.proposal.texts_with(trace.questions).sum())
    precision = entity_counts(dev, found).precision
    return _OnDev(overall_f1(dev, found), precision, share(looked_up, len(dev)))


def _typical_rows(model: Model, tokens: TokenBatch) -> list[Row]:
    """A very short text takes a layer's input further, since attention averages less."""
    start, end = model.windows(tokens).T[:2]
    is_first = np.isin(start, tokens.text_offset)
    start, end = start[is_first], end[is_first]
    ends = np.stack([end, np.minimum(start + _FEW_TOKENS, end)], 1).ravel()
    rows = model.rows(tokens, start.repeat(2), ends)
    return rows[: np.cumsum(list(map(len, rows))).searchsorted(_CALIBRATION_PIECES) + 2]
