"""Dropout that is cheap on a CPU, where torch draws a mask one number at a time."""

import math

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class QuickDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not 0 < self.p < 1:
            return super().forward(input)
        return quick_dropout(input, self.p)


def quick_dropout(values: Tensor, share: float) -> Tensor:
    # Seeded from torch, so that its seed and its saved state decide the mask.
    bits = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = bits.random_raw(math.ceil(values.numel() / 4)).view(np.uint16)[: values.numel()]
    kept = torch.from_numpy((draws >= round(share * _LEVELS)).view(np.uint8))
    return (values * kept.view(values.shape).to(values.dtype)).div_(1 - share)


def use_quick_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, QuickDropout(module.p).train(module.training))
