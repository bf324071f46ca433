"""A model's encoder to an ONNX file."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from relook.models.int8.linear import Int8Linear
from relook.models.int8.runtime import INPUTS
from relook.models.model import Model
from relook.models.rows import Row

# Long, since some encoders leave out their masks on a short input, and a trace would keep that.
_TRACED_PIECES = 256


def export_int8(model: Model, rows: Sequence[Row], file: Path) -> None:
    """`rows` show what typical input is like. The model is of no use afterwards."""
    moments = _input_moments(model, rows)
    model.cpu()
    for name in list(moments):
        linear: Any = model.encoder.get_submodule(name)
        model.encoder.set_submodule(name, Int8Linear(linear, moments.pop(name).cpu()))
    model.encoder.set_input_embeddings(_HalfEmbedding(model.encoder.get_input_embeddings()))
    model.encoder.set_attn_implementation("eager")
    shape = (2, min(model.framing.max_pieces, _TRACED_PIECES))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter: the newer one needs another package, and has no `symbolic`.
        torch.onnx.export(
            _Encoding(model).eval(),
            tuple(torch.zeros(shape, dtype=torch.int64) for _ in INPUTS),
            str(file),
            dynamo=False,
            opset_version=20,
            input_names=list(INPUTS),
            output_names=["hidden"],
            dynamic_axes={name: {0: "rows", 1: "pieces"} for name in (*INPUTS, "hidden")},
        )


class _Encoding(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, types: Tensor, hints: Tensor) -> Tensor:
        return self.model.hidden_states(ids, types, hints, mask=None)


class _HalfEmbedding(nn.Module):
    """The vocabulary would otherwise be half of the file, or more."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding = embedding.half()

    def forward(self, ids: Tensor) -> Tensor:
        return self.embedding(ids).float()


def _input_moments(model: Model, rows: Sequence[Row]) -> dict[str, Tensor]:
    """For each linear layer of the encoder, XᵀX of its inputs X."""
    moments: dict[str, Tensor] = {}

    def note(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
        inputs = arguments[0].float().flatten(0, -2)
        moments[name] = (inputs.T @ inputs).add_(moments.get(name, 0))

    for name, module in model.encoder.named_modules():
        if type(module) is nn.Linear:
            module.register_forward_pre_hook(partial(note, name))
    model.score(rows)
    return moments
