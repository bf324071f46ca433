"""Rounding a layer's weights so that its output, more than each weight, stays near the true one.

Inputs move together, so the weights of later inputs can make up for the rounding of earlier ones.
This is GPTQ (Frantar et al., 2023).
"""

import torch
from torch import Tensor

# How far to distrust the moments, which come from few texts.
_DAMPING = 0.05
_BLOCK = 32
_LARGEST = 127
# Without VNNI, a processor adds two neighbours' products in 16 bits, and inputs go up to 255.
_LARGEST_PAIR = 128


def level_steps(weights: Tensor) -> Tensor:
    """For [inputs, outputs], each output's finest step that keeps its levels within the limits."""
    sizes, pairs = weights.abs(), (weights + weights.roll(1, 0)).abs()
    return (sizes.amax(0) / _LARGEST).maximum(pairs.amax(0) / _LARGEST_PAIR).clamp(min=1e-12)


def round_with_feedback(weights: Tensor, moments: Tensor) -> Tensor:
    """[inputs, outputs] to whole numbers within the limits. `moments` is the inputs' covariance."""
    damping = (_DAMPING * moments.diag().mean()).clamp(min=1e-6)
    damped = torch.linalg.cholesky(moments + damping * torch.eye(len(moments)))
    feedback = torch.linalg.cholesky(torch.cholesky_inverse(damped), upper=True)
    feedback = feedback / feedback.diag()[:, None]
    levels = weights.clone(memory_format=torch.contiguous_format)
    rounded = torch.zeros_like(levels[0])
    for start in range(0, len(levels), _BLOCK):
        end = min(start + _BLOCK, len(levels))
        errors = torch.empty_like(levels[start:end])
        for row in range(start, end):
            rounded = levels[row].round().clamp(-_LARGEST_PAIR - rounded, _LARGEST_PAIR - rounded)
            rounded = rounded.clamp(-_LARGEST, _LARGEST)
            errors[row - start], levels[row] = rounded - levels[row], rounded
            levels[row + 1 : end].addr_(feedback[row, row + 1 : end], errors[row - start])
        levels[end:].addmm_(feedback[start:end, end:].T, errors)
    return levels
