"""Start and end pointers for each prompt, and the score that pairs them into spans."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from relook.models.span.grid import IMPOSSIBLE

_SIZE = 128
# About one unit in fifty starts an answer. Pointers that start from even odds learn slowly.
_PRIOR_LOG_ODDS = -4.0
_INSIDE_LOG_ODDS = 2.0


class Pointed(NamedTuple):
    """Log-odds. `spans` is [prompts, first unit, length - 1]; the others are [prompts, units]."""

    starts: Tensor
    ends: Tensor
    spans: Tensor
    present: Tensor


class Pointers(nn.Module):
    def __init__(self, width: int, max_length: int) -> None:
        super().__init__()
        # Each unit as a start, an end, an inside, and the two halves of a pair.
        self.units = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 5 * _SIZE), nn.GELU())
        self.prompts = nn.Linear(width, 4 * _SIZE)
        self.bias = nn.Parameter(torch.tensor([_PRIOR_LOG_ODDS, _PRIOR_LOG_ODDS, _INSIDE_LOG_ODDS]))
        self.length_bias = nn.Parameter(torch.zeros(max_length))

    def forward(self, units: Tensor, present: Tensor, prompts: Tensor, passes: Tensor) -> Pointed:
        """`units` is [passes, units, width]. `prompts`, [prompts, width], each belong to a pass."""
        roles = self.units(units).unflatten(-1, (5, _SIZE))[passes]
        asked = self.prompts(prompts).unflatten(-1, (4, _SIZE)) / math.sqrt(_SIZE)
        single = torch.einsum("purs,prs->rpu", roles[:, :, :3], asked[:, :3]).float()
        starts, ends, inside = single + self.bias[:, None, None]
        paired = ((roles[:, :, 3] * asked[:, None, 3]) @ roles[:, :, 4].mT).float()

        count, present = units.shape[1], present[passes]
        lengths = torch.arange(len(self.length_bias), device=units.device)
        last = torch.arange(count, device=units.device)[:, None] + lengths
        within = last.clamp(max=count - 1)
        # A gap within a span tells one answer's start and the next one's end from a real pair.
        gaps = logsigmoid(inside)[:, within].cumsum(-1)
        spans = starts[..., None] + ends[:, within] + gaps + self.length_bias
        spans = spans + paired.take_along_dim(within[None], -1)
        possible = (last < count) & present[:, within]
        return Pointed(starts, ends, spans.masked_fill(~possible, IMPOSSIBLE), present)
