"""A linear layer as the ONNX operations that compute it in integers.

Its input has a scale that is fixed at export, or one for each piece. With the usual one scale for
a whole batch, a text's prediction would depend on the texts beside it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from relook.training.quantisation.rounding import level_steps, round_with_feedback
from relook.training.quantisation.statistics import Inputs

_INPUT_LEVELS = 127
# A fixed scale is quicker, but leaves the usual piece too few levels if others dwarf it by this.
_WIDEST_FIXED_RANGE = 16
# Fewer would not show the range, and a fixed scale cuts off what lies beyond it.
_FEWEST_PIECES = 500
_SMOOTHING = 0.7
_TINY = 1e-12


class Int8Linear(nn.Module):
    """For export alone: in torch, it gives only its result's shape."""

    def __init__(self, linear: nn.Linear, inputs: Inputs) -> None:
        super().__init__()
        # A few channels are far larger than the rest, and would take up all the levels.
        # Most of that imbalance moves into the weights, as in SmoothQuant (Xiao et al., 2023).
        excess = (inputs.sizes / inputs.sizes.median().clamp(min=_TINY)).clamp(1, 1e4) ** _SMOOTHING
        weights = (linear.weight.detach() * excess).T
        steps = level_steps(weights)
        levels = round_with_feedback(weights / steps, inputs.covariance / excess.outer(excess))
        # The bias takes back what rounding adds to the mean output.
        bias = (inputs.mean / excess) @ (weights - levels * steps)
        self.bias = nn.Buffer(bias if linear.bias is None else bias + linear.bias.detach())
        self.damping, self.steps = nn.Buffer(1 / excess), nn.Buffer(steps)
        self.levels = nn.Buffer(levels.to(torch.int8))
        self.scale = None
        is_even = inputs.sizes.max() <= _WIDEST_FIXED_RANGE * inputs.peaks / inputs.count
        if is_even and inputs.count >= _FEWEST_PIECES:
            self.scale = _fixed_scale(inputs.lowest / excess, inputs.highest / excess)

    def forward(self, inputs: Tensor) -> Tensor:
        parts = (inputs * self.damping, self.levels, self.steps, self.bias, self.scale)
        return _IntegerProduct.apply(*parts)


def _fixed_scale(lowest: Tensor, highest: Tensor) -> tuple[float, int]:
    """The step from one of 256 levels to the next, and the level of zero."""
    low, high = min(lowest.min().item(), 0), max(highest.max().item(), _TINY)
    step = (high - low) / 255
    return step, round(-low / step)


class _IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, levels: Tensor, steps: Tensor, *_: Any) -> Tensor:
        return inputs.new_zeros(*inputs.shape[:-1], len(steps))

    @staticmethod
    def symbolic(
        graph: Any, inputs: Any, levels: Any, steps: Any, bias: Any, scale: tuple[float, int] | None
    ) -> Any:
        shape = [*[None] * (inputs.type().dim() - 1), steps.type().sizes()[0]]

        def constant(value: Any, kind: torch.dtype = torch.float32) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value, dtype=kind))

        def product(values: Any, step: float, zero_level: int, *more: Any) -> Any:
            size, zero = constant(step), constant(zero_level, torch.uint8)
            rounded = graph.op("QuantizeLinear", values, size, zero)
            parts = (rounded, levels, size, steps, zero, constant(0, torch.int8), *more)
            result = graph.op("com.microsoft::MatMulIntegerToFloat", *parts)
            return result.setType(inputs.type().with_sizes(shape))

        if scale:
            return product(inputs, *scale, bias)
        largest = graph.op("ReduceMax", graph.op("Abs", inputs), constant([-1], torch.int64))
        step = graph.op("Div", graph.op("Max", largest, constant(_TINY)), constant(_INPUT_LEVELS))
        unscaled = product(graph.op("Div", inputs, step), 1.0, _INPUT_LEVELS + 1)
        return graph.op("Add", graph.op("Mul", unscaled, step), bias)
