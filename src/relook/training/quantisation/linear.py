"""A linear layer as the ONNX operations that compute it in integers.

Its input has a scale that is fixed at export, or one for each piece. With the usual one scale for
a whole batch, a text's prediction would depend on the texts beside it.
"""

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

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
        damped = inputs * self.damping
        if self.scale:
            return self._product(damped, *self.scale, self.bias)
        step = damped.abs().amax(-1, keepdim=True).clamp(min=_TINY) / _INPUT_LEVELS
        return self._product(damped / step, 1.0, _INPUT_LEVELS + 1) * step + self.bias

    def _product(self, values: Tensor, step: float, zero_level: int, *bias: Tensor) -> Tensor:
        size, zero = torch.tensor(step), torch.tensor(zero_level, dtype=torch.uint8)
        rounded = symbolic(
            "QuantizeLinear",
            [values, size, zero],
            dtype=torch.uint8,
            shape=values.shape,
            version=20,
        )
        return symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            [
                rounded,
                self.levels,
                size,
                self.steps,
                zero,
                torch.tensor(0, dtype=torch.int8),
                *bias,
            ],
            dtype=torch.float32,
            shape=(*values.shape[:-1], len(self.steps)),
            version=1,
        )


def _fixed_scale(lowest: Tensor, highest: Tensor) -> tuple[float, int]:
    """The step from one of 256 levels to the next, and the level of zero."""
    low, high = min(lowest.min().item(), 0), max(highest.max().item(), _TINY)
    step = (high - low) / 255
    return step, round(-low / step)
