"""The training loop that every model goes through."""

import math
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from relook.errors import RelookError
from relook.models.model import Model
from relook.models.rows import Example
from relook.progress import progress_bar, say
from relook.settings import TrainSettings
from relook.training.state import Trained, copy_weights, restore_state, save_state
from relook.training.stepper import Stepper

# Changes an example anew each time that it is taught.
Noise = Callable[[Example, np.random.Generator], Example]
_STEPS_BETWEEN_CHECKS = 50
_WEIGHTS_A_SECOND = 1_000_000


def train(
    model: Model,
    examples: Sequence[Example],
    *,
    dev_f1: Callable[[], float],
    settings: TrainSettings,
    seed: int,
    title: str,
    noise: Noise | None = None,
    keep: int = 1,
    storage: torch.dtype = torch.float32,
    resume: Path | None = None,
) -> Trained:
    """The state is saved to `resume` between epochs. If it is there, training goes on from it."""
    shuffler, network, saved_at = random.Random(seed), model.network, time.monotonic()
    # On a GPU, saving after every epoch would take longer than the epochs do.
    patience = sum(weights.numel() for weights in network.parameters()) // _WEIGHTS_A_SECOND
    lengths = [len(example) for example in examples]
    steps = settings.epochs * math.ceil(len(examples) / settings.batch_size)
    stepper = Stepper(model, settings, steps)
    dev_f1 = stepper.mixed_precision()(dev_f1)
    trained = Trained([], {"loss": [], "dev_f1": []})
    if resume and resume.is_file():
        trained = restore_state(resume, stepper)
        say(f"{title}: resuming after epoch {trained.epochs}")
    for _ in range(trained.epochs):  # The shuffler must be where it was.
        grouped_batches(lengths, settings.batch_size, shuffler)
    with progress_bar(title, total=(settings.epochs - trained.epochs) * sum(lengths)) as advance:
        for epoch in range(trained.epochs + 1, settings.epochs + 1):
            network.train()
            losses, chance = [], np.random.default_rng([seed, epoch])
            for batch in grouped_batches(lengths, settings.batch_size, shuffler):
                taught = [noise(examples[n], chance) if noise else examples[n] for n in batch]
                losses.append(stepper.step(taught))
                if len(losses) % _STEPS_BETWEEN_CHECKS == 0:  # A check makes a GPU wait.
                    _finite(losses[-1])
                advance(sum(lengths[index] for index in batch))
            network.eval()
            mean_loss, f1 = _finite(torch.stack(losses).mean()), dev_f1()
            best, news = network, f"loss {mean_loss:.4f}, dev F1 {f1:.4f}"
            if stepper.average:
                model.network = stepper.average
                averaged_f1, model.network = dev_f1(), network
                news += f", averaged {averaged_f1:.4f}"
                if averaged_f1 >= f1:
                    best, f1 = stepper.average, averaged_f1
            trained.add(f1, partial(copy_weights, best, storage), mean_loss, keep)
            if resume and epoch < settings.epochs and time.monotonic() - saved_at >= patience:
                save_state(resume, stepper, trained)
                saved_at = time.monotonic()
            say(f"{title}: epoch {epoch}/{settings.epochs}, {news}")
    stepper.optimiser.zero_grad()
    return trained


def _finite(loss: torch.Tensor) -> float:
    if not math.isfinite(loss.item()):
        raise RelookError("training diverged: the loss is not finite. Lower train.learning_rate.")
    return loss.item()


def grouped_batches(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    """Batches of like length in random order. The jitter changes their members each epoch."""
    order = sorted(range(len(lengths)), key=lambda n: lengths[n] * shuffler.uniform(0.95, 1.05))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    shuffler.shuffle(batches)
    return batches
