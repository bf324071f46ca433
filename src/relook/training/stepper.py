"""One step of training: AdamW with warm-up and decay, in mixed precision where there is any."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

from relook.models.hardware import training_precision
from relook.models.model import Model
from relook.models.passes import PIECES_A_PASS, by_length
from relook.models.rows import Example
from relook.settings import TrainSettings
from relook.training.graphs import Graphs, Tensors, never_waits
from relook.training.quick_cpu import QuickCpu

# Step s of t weighs (s / t) ** 4, so an average leans on the last fifth of training so far.
_RECENCY = 4
# Gradients need far more memory than scores do, and static shapes add padding.
_MOST_PIECES = 8192


class Stepper:
    def __init__(self, model: Model, settings: TrainSettings, steps: int) -> None:
        self.model, self.network = model, model.network
        self.parameters, self.device = list(self.network.parameters()), self.network.device
        self.precision = training_precision(self.device)
        is_bf16_cpu = (self.device.type, self.precision) == ("cpu", torch.bfloat16)
        self._quick = QuickCpu(self.network.encoder) if is_bf16_cpu else None
        named = list(self.network.named_parameters())
        pretrained = [p for name, p in named if name.startswith("encoder.")]
        new = [p for name, p in named if not name.startswith("encoder.")]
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
        # Not torch's AveragedModel, which makes a GPU wait for the host at every step.
        self.average = deepcopy(self.network).eval() if settings.average else None
        self._loss = torch.zeros((), device=self.device)
        # A span extractor has static shapes too, but its capture has not been run on a GPU.
        is_bf16_gpu = (self.device.type, self.precision) == ("cuda", torch.bfloat16)
        self._may_capture = is_bf16_gpu and model.task == "tagger"
        self.graphs: Graphs | None = None

    def mixed_precision(self) -> torch.autocast:
        mixed = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision, enabled=mixed, cache_enabled=False)

    def step(self, batch: Sequence[Example]) -> Tensor:
        """The batch's loss, which stays on the device."""
        if self._quick:
            self._quick.refresh()
        self.model.pass_size.fitting(self.device.type, partial(self._gradients, batch))
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.scaler.step(self.optimiser)
        self.network.constrain()
        self.scaler.update()
        self.schedule.step()
        if self.average:
            share = (1 + _RECENCY) / (self.schedule.last_epoch + _RECENCY)  # It counts steps.
            with torch.no_grad():
                torch._foreach_lerp_(list(self.average.parameters()), self.parameters, share)
        return self._loss.clone()

    def _gradients(self, batch: Sequence[Example], pieces: int) -> None:
        """Sums them over the batch's parts."""
        if self._may_capture:  # Tried once, on a pass whose gradients are then thrown away.
            trial = self.network.send(self.model.lesson(batch[:1], static=True))
            self.graphs = Graphs(self._pass) if never_waits(partial(self._pass, trial)) else None
            self._may_capture = False
        self.optimiser.zero_grad(set_to_none=not self.graphs)  # Graphs hold their places.
        self._loss.zero_()
        for part in by_length([len(example) for example in batch], min(pieces, _MOST_PIECES)):
            # Padding to a static shape could undo the halving of a pass that ran out of memory.
            graphs = self.graphs if pieces == PIECES_A_PASS[self.device.type] else None
            lesson = self.model.lesson([batch[n] for n in part], static=bool(graphs))
            lesson["weights"] *= len(part) / len(batch)
            (graphs.run if graphs else self._pass)(self.network.send(lesson))

    def _pass(self, lesson: Tensors) -> None:
        with self.mixed_precision(), self._quick or nullcontext():
            loss = self.network.loss(**lesson)
        self.scaler.scale(loss).backward()
        self._loss += loss.detach()
