"""A linear layer as the ONNX operations that compute it in integers.

Each piece's input has a scale of its own. With the usual one scale for a whole batch, a text's
prediction would depend on the texts beside it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from relook.models.int8.rounding import round_with_feedback

_INPUT_LEVELS = 127
# Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit weights could overflow.
_WEIGHT_LEVELS = 63
_TINY = 1e-12


class Int8Linear(nn.Module):
    """For export alone: in torch, it gives only its result's shape."""

    def __init__(self, linear: nn.Linear, moments: Tensor) -> None:
        """`moments` is XᵀX, for typical inputs X."""
        super().__init__()
        input_sizes = moments.diag().sqrt()
        # A few channels are far larger than the rest, and would take up all the levels.
        # Half of that imbalance moves into the weights, as in SmoothQuant (Xiao et al., 2023).
        excess = (input_sizes / input_sizes.median().clamp(min=_TINY)).clamp(1, 1e4).sqrt()
        weight = linear.weight.detach() * excess
        steps = weight.abs().amax(1).clamp(min=_TINY) / _WEIGHT_LEVELS
        self.damping, self.steps = nn.Buffer(1 / excess), nn.Buffer(steps)
        smoothed = moments / excess.outer(excess)
        levels = round_with_feedback(weight.T / steps, smoothed, _WEIGHT_LEVELS)
        self.levels = nn.Buffer(levels.to(torch.int8))
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        product = _IntegerProduct.apply(inputs * self.damping, self.levels, self.steps)
        return product if self.bias is None else product + self.bias


class _IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, levels: Tensor, steps: Tensor) -> Tensor:
        return inputs.new_zeros(*inputs.shape[:-1], len(steps))

    @staticmethod
    def symbolic(graph: Any, inputs: Any, levels: Any, steps: Any) -> Any:
        def constant(value: Any, kind: torch.dtype = torch.float32) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value, dtype=kind))

        one, zero_level = constant(1.0), constant(128, torch.uint8)
        largest = graph.op("ReduceMax", graph.op("Abs", inputs), constant([-1], torch.int64))
        step = graph.op("Div", graph.op("Max", largest, constant(_TINY)), constant(_INPUT_LEVELS))
        rounded = graph.op("QuantizeLinear", graph.op("Div", inputs, step), one, zero_level)
        product = graph.op(
            "com.microsoft::MatMulIntegerToFloat", rounded, levels, one, steps, zero_level
        )
        shape = [*[None] * (inputs.type().dim() - 1), steps.type().sizes()[0]]
        return graph.op("Mul", product.setType(inputs.type().with_sizes(shape)), step)
