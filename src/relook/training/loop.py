"""The training loop that every model goes through."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch
from torch import Tensor, nn

from relook.errors import RelookError
from relook.models.batches import by_length, pieces_per_pass
from relook.models.hardware import training_precision
from relook.progress import progress_bar, say
from relook.settings import TrainSettings


class Sized(Protocol):
    def __len__(self) -> int: ...


Example = TypeVar("Example", bound=Sized)


@dataclass(frozen=True)
class Checkpoint:
    epoch: int
    dev_f1: float
    weights: dict[str, Tensor]


@dataclass(frozen=True)
class Trained:
    """The best epochs on dev, best first, and one value an epoch for each curve."""

    checkpoints: list[Checkpoint]
    curves: dict[str, list[float]]


def train(
    model: nn.Module,
    examples: Sequence[Example],
    *,
    loss: Callable[[Sequence[Example]], Tensor],
    dev_f1: Callable[[], float],
    settings: TrainSettings,
    seed: int,
    title: str,
    keep: int = 1,
    storage: torch.dtype = torch.float32,
) -> Trained:
    """`loss` is the mean over the examples given. An example's length is its number of pieces."""
    shuffler = random.Random(seed)
    lengths = [len(example) for example in examples]
    steps = settings.epochs * math.ceil(len(examples) / settings.batch_size)
    stepper = _Stepper(model, settings, steps)
    checkpoints: list[Checkpoint] = []
    curves: dict[str, list[float]] = {"loss": [], "dev_f1": []}
    with progress_bar(title, total=settings.epochs * sum(lengths)) as advance:
        for epoch in range(1, settings.epochs + 1):
            model.train()
            losses = []
            for batch in grouped_batches(lengths, settings.batch_size, shuffler):
                losses.append(stepper.step([examples[index] for index in batch], loss))
                advance(sum(lengths[index] for index in batch))
            model.eval()
            mean_loss, f1 = sum(losses) / len(losses), dev_f1()
            curves["loss"].append(mean_loss)
            curves["dev_f1"].append(f1)
            say(f"{title}: epoch {epoch}/{settings.epochs}, loss {mean_loss:.4f}, dev F1 {f1:.4f}")
            checkpoints.append(Checkpoint(epoch, f1, _copy_weights(model, storage)))
            # On a tie the later epoch wins: it has settled more.
            checkpoints.sort(key=lambda kept: (kept.dev_f1, kept.epoch), reverse=True)
            del checkpoints[keep:]
    return Trained(checkpoints, curves)


def grouped_batches(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    """Batches of like length in random order. The jitter changes their members each epoch."""
    order = sorted(range(len(lengths)), key=lambda n: lengths[n] * shuffler.uniform(0.95, 1.05))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    shuffler.shuffle(batches)
    return batches


class _Stepper:
    """AdamW with warm-up and linear decay, in mixed precision where the hardware has it."""

    def __init__(self, model: nn.Module, settings: TrainSettings, steps: int) -> None:
        self.parameters = list(model.parameters())
        self.device = self.parameters[0].device
        self.precision = training_precision(self.device)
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

    def step(self, batch: Sequence[Example], loss: Callable[[Sequence[Example]], Tensor]) -> float:
        total = 0.0
        mixed = self.precision != torch.float32
        for part in by_length([len(example) for example in batch], pieces_per_pass(self.device)):
            with torch.autocast(self.device.type, self.precision, enabled=mixed):
                share = loss([batch[index] for index in part]) * len(part) / len(batch)
            self.scaler.scale(share).backward()
            total += share.item()
        if not math.isfinite(total):
            raise RelookError(
                "training diverged: the loss is not finite. Lower train.learning_rate."
            )
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.schedule.step()
        self.optimiser.zero_grad()
        return total


def _copy_weights(model: nn.Module, storage: torch.dtype) -> dict[str, Tensor]:
    return {
        name: value.to("cpu", storage if value.is_floating_point() else value.dtype, copy=True)
        for name, value in model.state_dict().items()
    }
