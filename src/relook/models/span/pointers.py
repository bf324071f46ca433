"""Start and end pointers for each prompt, and the score that pairs them into spans."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from relook.models.network import zero_map
from relook.models.span.grid import IMPOSSIBLE

_SIZE = 128
# About one token in fifty starts an answer. Pointers that start from even odds learn slowly.
_PRIOR_LOG_ODDS = -4.0
_INSIDE_LOG_ODDS = 2.0


class Pointed(NamedTuple):
    """Log-odds. `spans` is [prompts, first token, length - 1]; the others are [prompts, tokens]."""

    starts: Tensor
    ends: Tensor
    spans: Tensor
    present: Tensor


class Pointers(nn.Module):
    def __init__(self, width: int, max_length: int, name_features: int = 0) -> None:
        super().__init__()
        # Each token as a start, an end, an inside, and the two halves of a pair.
        self.units = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 5 * _SIZE), nn.GELU())
        self.names = zero_map(name_features, 5 * _SIZE)
        self.prompts = nn.Linear(width, 4 * _SIZE)
        self.bias = nn.Parameter(torch.tensor([_PRIOR_LOG_ODDS, _PRIOR_LOG_ODDS, _INSIDE_LOG_ODDS]))
        self.length_bias = nn.Parameter(torch.zeros(max_length))

    def forward(
        self, tokens: Tensor, names: Tensor, present: Tensor, prompts: Tensor, passes: Tensor
    ) -> Pointed:
        """`tokens` is [passes, tokens, width]. Each of `prompts`, [prompts, width], has a pass."""
        dropout, inner, activation = self.units
        hidden = inner(dropout(tokens))
        roles = activation(hidden + self.names(names) if self.names else hidden)
        roles = roles.unflatten(-1, (5, _SIZE)).index_select(0, passes)
        asked = self.prompts(prompts).unflatten(-1, (4, _SIZE)) / math.sqrt(_SIZE)
        single = torch.einsum("purs,prs->rpu", roles[:, :, :3], asked[:, :3]).float()
        starts, ends, inside = single + self.bias[:, None, None]
        paired = ((roles[:, :, 3] * asked[:, None, 3]) @ roles[:, :, 4].mT).float()

        count, present = tokens.shape[1], present[passes]
        lengths = torch.arange(len(self.length_bias), device=tokens.device)
        last = torch.arange(count, device=tokens.device)[:, None] + lengths
        within = last.clamp(max=count - 1)
        # A gap within a span tells one answer's start and the next one's end from a real pair.
        gaps = _each_end(logsigmoid(inside), within).cumsum(-1)
        spans = starts[..., None] + _each_end(ends, within) + gaps + self.length_bias
        spans = spans + paired.take_along_dim(within[None], -1)
        possible = (last < count) & present[:, within]
        return Pointed(starts, ends, spans.masked_fill(~possible, IMPOSSIBLE), present)


def _each_end(values: Tensor, last: Tensor) -> Tensor:
    """As `values[:, last]`, whose gradient would make a GPU sort."""
    return values.index_select(1, last.flatten()).unflatten(1, last.shape)
