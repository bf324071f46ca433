"""A model's encoder, and a tagger's head with it, to an ONNX file."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export import Dim

from relook.models.model import Model
from relook.models.network import Network
from relook.models.rows import Row
from relook.models.tagger.network import TaggerNetwork
from relook.training.quantisation.linear import Int8Linear
from relook.training.quantisation.statistics import typical_inputs


def export_int8(model: Model, rows: Sequence[Row], file: Path) -> None:
    """`rows` show what typical input is like. The model is of no use afterwards."""
    network = model.network
    # The head's last layer is small, and its rounding would go straight into the scores.
    layers = {
        name: module
        for name, module in network.named_modules()
        if type(module) is nn.Linear and (name.startswith("encoder.") or name == "head.1")
    }
    inputs = typical_inputs(model, layers, rows)
    network.cpu()
    for name in list(inputs):
        network.set_submodule(name, Int8Linear(layers[name], inputs.pop(name)))
    network.encoder.set_input_embeddings(_HalfEmbedding(network.encoder.get_input_embeddings()))
    network.encoder.set_attn_implementation("eager")
    given = {name: torch.zeros(2, 7, dtype=torch.int64) for name in ("ids", "types", "hints")}
    if model.name_features:
        given["names"] = torch.zeros(2, 7, model.name_features)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It warns that torchvision is missing.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Encoding(network).eval(),
            kwargs=given,
            input_names=list(given),
            dynamic_shapes={name: {0: Dim.DYNAMIC, 1: Dim.DYNAMIC} for name in given},
            opset_version=20,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They quote this machine's source files.
    program.model.metadata_props.update({k: str(v) for k, v in network.widths._asdict().items()})
    program.save(file, external_data=False)


class _Encoding(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, ids: Tensor, types: Tensor, hints: Tensor, names: Tensor | None = None
    ) -> Tensor:
        hidden = self.network.hidden_states(ids, types, hints, names, present=None)
        if isinstance(self.network, TaggerNetwork):
            return self.network.logits(hidden, names)
        return hidden


class _HalfEmbedding(nn.Module):
    """The vocabulary would otherwise be half of the file, or more."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding = embedding.half()

    def forward(self, ids: Tensor) -> Tensor:
        return self.embedding(ids).float()
