"""Giving a model folder its int8 encoders, if dev allows."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from relook.analysis.cases import trace_labelled
from relook.document import Document
from relook.errors import warn
from relook.inference.folder import Int8Check, read_model_manifest, write_model_manifest
from relook.inference.loading import load_looks
from relook.inference.looks import Looks
from relook.metrics import entity_counts, overall_f1, share
from relook.models.families import load_model
from relook.models.model import INT8_FILE, Model
from relook.models.rows import Row
from relook.progress import say
from relook.settings import TuneSettings
from relook.training.quantisation.export import export_int8

MAX_F1_DROP = 0.003
_CALIBRATION_PIECES = 6000
_FEW_UNITS = 2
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
    folder: Path, train: Sequence[Document], dev: Sequence[Document], limits: TuneSettings
) -> None:
    """The rounding is fitted to training texts, so that dev is a fair check of it."""
    manifest, before = read_model_manifest(folder), _measure(load_looks(folder, "fp32"), dev)
    check = None
    for seed in range(_ATTEMPTS):
        try:
            _export(folder, train, seed)
        except Exception as error:  # Any part of an encoder may defeat the exporter or the runtime.
            cause = str(error).strip().partition("\n")[0][:200]
            warn(f"the encoder cannot be exported to int8 ({cause}). A CPU will use fp32.")
            break
        after = _measure(load_looks(folder, "int8"), dev)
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
    looks = load_looks(folder, "fp32")
    models = {"base": looks.base} | ({"fusion": looks.second.model} if looks.second else {})
    for name, model in models.items():
        say(f"int8: rounding the weights of the {'first' if name == 'base' else 'second'} look")
        export_int8(model, _typical_rows(model, train, seed), folder / name / INT8_FILE)
        _read_any_length(folder / name, hinted=model.label_embedding is not None)


def _measure(looks: Looks, dev: Sequence[Document]) -> _OnDev:
    traces = trace_labelled(looks, dev, "int8 check")
    found, looked_up = zip(*((trace.final, trace.looked_up) for trace in traces), strict=True)
    precision = entity_counts(dev, found).precision
    return _OnDev(overall_f1(dev, found), precision, share(sum(looked_up), len(dev)))


def _typical_rows(model: Model, corpus: Sequence[Document], seed: int) -> list[Row]:
    rows: list[Row] = []
    room = _CALIBRATION_PIECES
    for document in random.Random(seed).sample(corpus, len(corpus)):
        units = model.splitter.split(document.text)
        for window in model.windows(units)[:1]:
            pieces = units.pieces[window.start : window.end]
            # A very short text takes a layer's input further, since attention averages less.
            rows += [model.row(pieces), model.row(pieces[:_FEW_UNITS])]
            room -= sum(map(len, rows[-2:]))
        if room <= 0:
            break
    return rows


def _read_any_length(folder: Path, *, hinted: bool) -> None:
    """A trace may hold its own input's length as a constant, which dev's lengths need not show."""
    model = load_model(folder, second_look=hinted, int8=True)
    piece = (model.framing.unknown_id,)
    model.score([model.row([piece] * length) for length in (1, min(model.room(0), 1024))])
