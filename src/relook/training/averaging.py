"""A running average of the weights, which is steadier than the weights after any one step."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

# Step s of t weighs (s / t) ** 4, so the average leans on the last fifth of training so far.
_RECENCY = 4


class AveragedWeights:
    def __init__(self, model: nn.Module) -> None:
        self._parameters = dict(model.named_parameters())
        self.weights = {name: value.detach().clone() for name, value in self._parameters.items()}

    @torch.no_grad()
    def update(self, step: int) -> None:
        """`step` counts from 1."""
        for name, parameter in self._parameters.items():
            self.weights[name].lerp_(parameter, (1 + _RECENCY) / (step + _RECENCY))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside the block, the model has the averaged weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for name, parameter in self._parameters.items():
            parameter.data, self.weights[name] = self.weights[name], parameter.data
