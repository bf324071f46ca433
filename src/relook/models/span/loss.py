"""The pointers' loss, with FSUIE's fuzzy span loss (equation 2 and those after it)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, kl_div

from relook.models.span.pointers import Pointed
from relook.settings import SpanSettings


def span_loss(pointed: Pointed, gold: Tensor, weights: Tensor, settings: SpanSettings) -> Tensor:
    """Each prompt's loss. `gold` is shaped like `pointed.spans`; `weights` is [prompts, units]."""
    prompt, first, extra = gold.nonzero().T
    starts, ends = torch.zeros_like(weights), torch.zeros_like(weights)
    starts[prompt, first] = 1.0
    ends[prompt, first + extra] = 1.0

    def summed(logits: Tensor, targets: Tensor, weight: Tensor) -> Tensor:
        each = binary_cross_entropy_with_logits(logits, targets, weight, reduction="none")
        return each.flatten(1).sum(1)

    loss = summed(pointed.starts, starts, weights) + summed(pointed.ends, ends, weights)
    loss = loss + summed(pointed.spans, gold, weights[..., None])
    if settings.fuzzy_loss:
        sides = [(pointed.starts, starts), (pointed.ends, ends)]
        for logits, boundaries in sides if settings.loss_sides == "both" else sides[:1]:
            fuzzy = fuzzy_targets(boundaries, pointed.present, settings)
            predicted = logits.masked_fill(~pointed.present, -1e9).log_softmax(1)
            loss = loss + settings.loss_weight * kl_div(predicted, fuzzy, reduction="none").sum(1)
    return loss


def fuzzy_targets(boundaries: Tensor, present: Tensor, settings: SpanSettings) -> Tensor:
    """The mean of each gold boundary's fuzzy distribution, or zeros. All are [prompts, units]."""
    places = torch.arange(boundaries.shape[1], device=boundaries.device)
    prompt, place = boundaries.nonzero().T
    offsets = (places - place[:, None]) * settings.step
    sigma = settings.sigma
    density = torch.exp(-(offsets**2) / (2 * sigma**2)) / (math.sqrt(2 * math.pi) * sigma)
    support = ((density >= settings.threshold) | (offsets == 0)) & present[prompt]
    each = density.masked_fill(~support, -math.inf).softmax(1)
    total = torch.zeros_like(boundaries).index_add_(0, prompt, each)
    return total / boundaries.sum(1, keepdim=True).clamp(min=1)
