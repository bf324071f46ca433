"""One step of training: AdamW with warm-up and decay, in mixed precision where there is any."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn

from relook.errors import RelookError
from relook.memory import keep_freed_memory
from relook.models.batches import by_length
from relook.models.hardware import training_precision
from relook.models.model import Model
from relook.models.rows import Example
from relook.settings import TrainSettings
from relook.training.averaging import AveragedWeights
from relook.training.quick_cpu import QuickCpu

Loss = Callable[[Sequence[Example]], Tensor]


class Stepper:
    def __init__(self, model: Model, settings: TrainSettings, steps: int, loss: Loss) -> None:
        self.model, self.loss = model, loss
        self.parameters = list(model.parameters())
        self.device = self.parameters[0].device
        self.precision = training_precision(self.device)
        if self.device.type == "cpu":
            keep_freed_memory()
        is_bf16_cpu = (self.device.type, self.precision) == ("cpu", torch.bfloat16)
        self._quick = QuickCpu(model.encoder) if is_bf16_cpu else None
        pretrained = [p for name, p in model.named_parameters() if name.startswith("encoder.")]
        new = [p for name, p in model.named_parameters() if not name.startswith("encoder.")]
        groups = [
            {"params": pretrained, "lr": settings.learning_rate},
            {"params": new, "lr": settings.head_learning_rate},
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
        warmup = max(round(settings.warmup * steps), 1)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser,
            lambda step: min((step + 1) / warmup, (steps - step) / max(steps - warmup, 1)),
        )
        self.scaler = torch.amp.GradScaler(
            self.device.type, enabled=self.precision == torch.float16
        )
        self.average = AveragedWeights(model) if settings.average else None

    def mixed_precision(self) -> torch.autocast:
        mixed = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision, enabled=mixed)

    def step(self, batch: Sequence[Example]) -> float:
        if self._quick:
            self._quick.refresh()
        total = self.model.pass_size.fitting(self.device.type, partial(self._gradients, batch))
        if not math.isfinite(total):
            raise RelookError(
                "training diverged: the loss is not finite. Lower train.learning_rate."
            )
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.scaler.step(self.optimiser)
        self.model.constrain()
        self.scaler.update()
        self.schedule.step()
        self.optimiser.zero_grad()
        if self.average:
            self.average.update(self.schedule.last_epoch)
        return total

    def _gradients(self, batch: Sequence[Example], pieces: int) -> float:
        """Sums them over the batch's parts, and gives its loss."""
        self.optimiser.zero_grad()  # Of an attempt that ran out of memory.
        total = torch.zeros((), device=self.device)
        for part in by_length([len(example) for example in batch], pieces):
            with self.mixed_precision(), self._quick or nullcontext():
                share = self.loss([batch[index] for index in part]) * len(part) / len(batch)
            self.scaler.scale(share).backward()
            total += share.detach()
        return total.item()
