"""Making, saving and opening a model of either family. torch is imported only where it is used."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tokenizers import Tokenizer

from relook.document import Document
from relook.errors import RelookError
from relook.io import write_json
from relook.models.model import Model
from relook.models.schema import find_schema
from relook.models.span.model import SpanDescription, SpanExtractor
from relook.models.tagger.model import Tagger, TaggerDescription
from relook.settings import EncoderSettings, SpanSettings
from relook.tokenization import token_kind

Arithmetic = Literal["fp32", "bf16", "int8"]
INT8_FILE, WEIGHTS_FILE = "encoder-int8.onnx", "model.safetensors"
DEV_SCORES = "dev-scores.safetensors"  # Only in a workspace.
_SHARED_MEMORY = "/dev/shm"  # Writable even in a read-only container.


def new_model(
    corpus: Sequence[Document],
    encoder: EncoderSettings,
    span: SpanSettings | None = None,
    *,
    seed: int,
    second_look: bool = False,
    reads_names: bool = False,
) -> Model:
    """A span extractor if there are `span` settings, and else a tagger.

    `corpus` is the whole training set, so that all of a run's models share labels and tokens.
    """
    import torch

    from relook.models.encoder import fetch_encoder
    from relook.models.hardware import best_device

    schema = find_schema(corpus)
    torch.manual_seed(seed)
    pretrained, tokenizer, framing = fetch_encoder(encoder)
    shared: dict[str, Any] = {
        "units": token_kind(encoder.units, [document.text for document in corpus]),
        "window": encoder.window,
        "framing": framing,
        "word_starts": "always",
        "reads_names": reads_names,
        "encoder": Path(encoder.name).name if Path(encoder.name).is_dir() else encoder.name,
        "revision": encoder.revision,
    }
    model: Model = (
        SpanExtractor(SpanDescription(schema=schema, settings=span, **shared), tokenizer)
        if span
        else Tagger(TaggerDescription(labels=schema.labels, **shared), tokenizer)
    )
    model.network = _network(model, pretrained, second_look).to(best_device())
    return model


def save_model(model: Model, folder: Path, weights: Mapping[str, Any] | None = None) -> None:
    from safetensors.torch import save_file

    write_json(folder / f"{model.task}.json", model.description.model_dump(by_alias=True))
    model.network.encoder.config.to_json_file(folder / "config.json")
    model.splitter.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    save_file(dict(weights or model.network.state_dict()), folder / WEIGHTS_FILE)


def load_model(
    folder: Path, arithmetic: Arithmetic = "fp32", *, second_look: bool = False
) -> Model:
    """In int8, the model is on the CPU and can only predict."""

    @cache
    def read_tokenizer() -> Tokenizer:
        with reading(folder / "tokenizer.json") as file:
            return Tokenizer.from_file(str(file))

    if arithmetic == "int8":
        from relook.models.runtime import Int8Encoder

        with reading(folder / INT8_FILE) as file:
            encoder = Int8Encoder(file, meanwhile=read_tokenizer)
    tokenizer, is_span = read_tokenizer(), (folder / "span.json").is_file()
    with reading(folder / ("span.json" if is_span else "tagger.json")) as described:
        model: Model = (
            SpanExtractor(SpanDescription.model_validate_json(described.read_bytes()), tokenizer)
            if is_span
            else Tagger(TaggerDescription.model_validate_json(described.read_bytes()), tokenizer)
        )
    if arithmetic == "int8":
        model.network = encoder
    if arithmetic != "int8" or is_span:
        _load_network(model, folder, arithmetic, second_look)
    # What does not fit fails now, and not on some later text.
    word, last_id = model.splitter.split(["a"]), tokenizer.get_vocab_size(False) - 1
    for file, piece in (
        (described, model.framing.unknown_id),
        (folder / "tokenizer.json", last_id),
    ):
        with reading(file, "the weights"):
            model.read(replace(word, piece_id=np.full_like(word.piece_id, piece)))
    return model


def load_teacher(folder: Path, *, second_look: bool = False) -> Model:
    """A model whose scores only teach another. So bf16 is exact enough, where there is any."""
    from relook.models.hardware import best_device, has_bfloat16

    arithmetic: Arithmetic = "bf16" if has_bfloat16(best_device()) else "fp32"
    return load_model(folder, arithmetic, second_look=second_look)


@contextmanager
def reading(file: Path, beside: str = "") -> Iterator[Path]:
    """Any failure is the file's, or its match with those `beside` it: each library has its own."""
    try:
        yield file
    except (RelookError, ImportError, MemoryError):
        raise
    except Exception as error:
        if type(error).__name__ == "OutOfMemoryError":
            raise
        cause = " ".join(str(error).split())[:200]
        fault = f"does not fit {beside}" if beside else "cannot be read"
        raise RelookError(
            f"{file.parent}: the model is damaged: {file.name} {fault} ({cause}). Copy it again."
        ) from error


def _load_network(model: Model, folder: Path, arithmetic: Arithmetic, second_look: bool) -> None:
    from safetensors.torch import load_file

    from relook.models.encoder import empty_encoder
    from relook.models.hardware import best_device

    with reading(folder / WEIGHTS_FILE) as file:
        weights = load_file(file)
    if arithmetic == "int8":
        weights = {name: one for name, one in weights.items() if not name.startswith("encoder.")}
        encoder = model.network
    else:
        _find_a_temporary_folder()
        with reading(folder / "config.json"):
            encoder = empty_encoder(folder)
        with reading(folder / f"{model.task}.json", "config.json"):
            if 0 < getattr(encoder.config, "max_position_embeddings", 0) < model.framing.max_pieces:
                raise ValueError("max_pieces is over max_position_embeddings")
    network = _network(model, encoder, second_look)
    with reading(folder / WEIGHTS_FILE, f"config.json or {model.task}.json"):
        network.load_state_dict(weights)
    network.in_bfloat16 = arithmetic == "bf16"
    model.network = network.to("cpu" if arithmetic == "int8" else best_device()).eval()


def _find_a_temporary_folder() -> None:
    """transformers imports torch's compiler, which makes its empty cache there at once."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        if not os.access(_SHARED_MEMORY, os.W_OK):
            raise RelookError(
                "torch needs a temporary folder, and none can be written. Set TMPDIR to one."
            ) from None
        tempfile.tempdir = _SHARED_MEMORY


def _network(model: Model, encoder: Any, second_look: bool) -> Any:
    from relook.models.span.network import SpanNetwork
    from relook.models.tagger.network import TaggerNetwork

    if isinstance(model, SpanExtractor):
        return SpanNetwork(model, encoder)
    assert isinstance(model, Tagger)
    return TaggerNetwork(model, encoder, hinted=second_look)
