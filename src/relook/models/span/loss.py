"""The pointers' loss, with FSUIE's fuzzy span loss (equation 2 and those after it)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, kl_div

from relook.models.span.pointers import Pointed
from relook.settings import SpanSettings


def span_loss(pointed: Pointed, gold: Tensor, weights: Tensor, settings: SpanSettings) -> Tensor:
    """Each prompt's loss. `gold` is shaped like `pointed.spans`; `weights` is [prompts, tokens]."""
    count, lengths = gold.shape[1:]
    last = torch.arange(count, device=gold.device)[:, None] + torch.arange(
        lengths, device=gold.device
    )
    ended = torch.zeros_like(weights).index_add_(
        1, last.clamp(max=count - 1).flatten(), gold.flatten(1)
    )
    starts, ends = gold.amax(-1), ended.clamp(max=1)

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
            divergence = kl_div(predicted, fuzzy, reduction="none").sum(1)
            loss = loss + settings.loss_weight * weights.amax(1) * divergence
    return loss


def fuzzy_targets(boundaries: Tensor, present: Tensor, settings: SpanSettings) -> Tensor:
    """The mean of each gold boundary's fuzzy distribution, or zeros. All are [prompts, tokens]."""
    places = torch.arange(boundaries.shape[1], device=boundaries.device)
    offsets, sigma = (places - places[:, None]) * settings.step, settings.sigma
    density = torch.exp(-(offsets**2) / (2 * sigma**2)) / (math.sqrt(2 * math.pi) * sigma)
    # A softmax over the tokens around each boundary, [boundary, token], as two products.
    near = density.exp() * ((density >= settings.threshold) | (offsets == 0))
    with torch.autocast(boundaries.device.type, enabled=False):
        shares = boundaries / (present.float() @ near).clamp(min=1e-9)
        return (shares @ near) * present / boundaries.sum(1, keepdim=True).clamp(min=1)
