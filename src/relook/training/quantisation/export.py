"""A model's encoder, and any head that scores each piece alone, to an ONNX file."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from relook.models.model import Model
from relook.models.rows import Row
from relook.models.runtime import HIDDEN, INPUTS, SCORES
from relook.training.quantisation.linear import Int8Linear
from relook.training.quantisation.statistics import typical_inputs

# Long, since some encoders leave out their masks on a short input, and a trace would keep that.
_TRACED_PIECES = 256


def export_int8(model: Model, rows: Sequence[Row], file: Path) -> None:
    """`rows` show what typical input is like. The model is of no use afterwards."""
    encoding, widths = _Encoding(model).eval(), model.widths
    layers = {
        name: module
        for name, module in model.named_modules()
        if type(module) is nn.Linear and (name.startswith("encoder.") or module in encoding.inner)
    }
    inputs = typical_inputs(model, layers, rows)
    model.cpu()
    for name in list(inputs):
        model.set_submodule(name, Int8Linear(layers[name], inputs.pop(name)))
    model.encoder.set_input_embeddings(_HalfEmbedding(model.encoder.get_input_embeddings()))
    model.encoder.set_attn_implementation("eager")
    shape = (2, min(model.framing.max_pieces, _TRACED_PIECES))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter: the newer one needs another package, and has no `symbolic`.
        torch.onnx.export(
            encoding,
            tuple(torch.zeros(shape, dtype=torch.int64) for _ in INPUTS),
            str(file),
            dynamo=False,
            opset_version=20,
            input_names=list(INPUTS),
            output_names=[encoding.output],
            dynamic_axes={name: {0: "rows", 1: "pieces"} for name in (*INPUTS, encoding.output)},
        )
    graph = onnx.load(file)
    onnx.helper.set_model_props(graph, {name: str(size) for name, size in widths._asdict().items()})
    onnx.save(graph, file)


class _Encoding(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.head = model, model.piece_head
        self.output = SCORES if self.head else HIDDEN
        # The head's last layer is small, and its rounding would go straight into the scores.
        self.inner = list(self.head or ())[:-1]

    def forward(self, ids: Tensor, types: Tensor, hints: Tensor) -> Tensor:
        hidden = self.model.hidden_states(ids, types, hints, mask=None)
        return self.head(hidden) if self.head else hidden


class _HalfEmbedding(nn.Module):
    """The vocabulary would otherwise be half of the file, or more."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding = embedding.half()

    def forward(self, ids: Tensor) -> Tensor:
        return self.embedding(ids).float()
