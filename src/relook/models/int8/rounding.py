"""Rounding a layer's weights so that its output, more than each weight, stays near the true one.

Inputs move together, so the weights of later inputs can make up for the rounding of earlier ones.
This is GPTQ (Frantar et al., 2023).
"""

import torch
from torch import Tensor

# How far to distrust the moments, which come from few texts.
_DAMPING = 0.05
_BLOCK = 32


def round_with_feedback(weights: Tensor, moments: Tensor, limit: int) -> Tensor:
    """[inputs, outputs] to whole numbers within the limit. `moments` is the inputs' XᵀX."""
    damping = (_DAMPING * moments.diag().mean()).clamp(min=1e-6)
    damped = torch.linalg.cholesky(moments + damping * torch.eye(len(moments)))
    feedback = torch.linalg.cholesky(torch.cholesky_inverse(damped), upper=True)
    feedback = feedback / feedback.diag()[:, None]
    levels = weights.clone(memory_format=torch.contiguous_format)
    for start in range(0, len(levels), _BLOCK):
        end = min(start + _BLOCK, len(levels))
        errors = torch.empty_like(levels[start:end])
        for row in range(start, end):
            rounded = levels[row].round().clamp(-limit, limit)
            errors[row - start], levels[row] = rounded - levels[row], rounded
            levels[row + 1 : end].addr_(feedback[row, row + 1 : end], errors[row - start])
        levels[end:].addmm_(feedback[start:end, end:].T, errors)
    return levels
