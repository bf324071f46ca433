"""Fuzzy span attention: equations 3 to 7 of FSUIE."""

import math

import torch
from torch import Tensor, nn

from relook.settings import SpanSettings


class FuzzySpanAttention(nn.Module):
    def __init__(self, width: int, settings: SpanSettings) -> None:
        super().__init__()
        self.settings = settings
        heads, size = settings.heads, max(width // settings.heads, 1)
        self.project = nn.Linear(width, 3 * heads * size)
        # Row max_span + t - r is for a query at t and a key at r.
        self.relative = nn.Parameter(torch.zeros(2 * settings.max_span + 1, size))
        # From 0, a hard mask would let nothing through, and so never learn.
        self.delta = nn.Parameter(torch.full([heads], 0.5 if settings.mask == "hard" else 0.0))
        self.output = nn.Sequential(nn.Linear(heads * size, width), nn.Dropout(0.1))
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        """`hidden` is [rows, tokens, width]. `present`, [rows, tokens], is false on padding."""
        projected = self.project(hidden).unflatten(-1, (3, self.settings.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        mixed = self.weights(queries, keys, present).to(values.dtype) @ values
        return self.norm(hidden + self.output(mixed.transpose(1, 2).flatten(2)))

    def weights(self, queries: Tensor, keys: Tensor, present: Tensor) -> Tensor:
        """[rows, heads, tokens, size] twice, to [rows, heads, tokens, tokens]."""
        reach = self.settings.max_span
        places = torch.arange(queries.shape[2], device=queries.device)
        offsets = places[:, None] - places
        distances = offsets.abs() if self.settings.attention_sides == "both" else offsets
        allowed = (distances > 0) & (distances <= reach) & present[:, None, None]
        rows = (offsets.clamp(-reach, reach) + reach)[None, None]
        by_place = (queries @ self.relative.T).take_along_dim(rows, -1)
        scores = (queries @ keys.mT + by_place).float() / math.sqrt(queries.shape[-1])
        masked = scores.masked_fill(~allowed, -1e9).softmax(-1) * allowed * self.mask(distances)
        # A token with nothing in reach, such as the first, attends to nothing.
        return masked / masked.sum(-1, keepdim=True).clamp(min=1e-9)

    def mask(self, distances: Tensor) -> Tensor:
        """g_m of each distance, for each head: [heads, *distances.shape]."""
        ramp = self.settings.ramp
        beyond = distances - self.spans().reshape(-1, *[1] * distances.dim())
        linear = (1 - beyond / ramp).clamp(0, 1)
        if self.settings.mask == "linear":
            return linear
        if self.settings.mask == "hard":
            # A step has no slope, so delta learns from the linear mask's.
            return (beyond <= 0) + (linear - linear.detach())
        sigma = ramp / 3
        density = torch.exp(-(beyond**2) / (2 * sigma**2)) / (math.sqrt(2 * math.pi) * sigma)
        return torch.where(beyond <= 0, 1.0, density.clamp(max=1))

    def spans(self) -> Tensor:
        """How many tokens each head attends to in full."""
        return self.delta * self.settings.max_span

    @torch.no_grad()
    def constrain(self) -> None:
        self.delta.clamp_(0, 1)
