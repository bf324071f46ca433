"""The training loop that every model goes through."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from relook.models.model import Model
from relook.models.rows import Example
from relook.progress import progress_bar, say
from relook.settings import TrainSettings
from relook.training.state import Checkpoint, Trained, copy_weights, restore_state, save_state
from relook.training.stepper import Loss, Stepper


def train(
    model: Model,
    examples: Sequence[Example],
    *,
    dev_f1: Callable[[], float],
    settings: TrainSettings,
    seed: int,
    title: str,
    loss: Loss | None = None,
    keep: int = 1,
    storage: torch.dtype = torch.float32,
    resume: Path | None = None,
) -> Trained:
    """The state is saved to `resume` after each epoch. If it is there, training goes on from it."""
    shuffler = random.Random(seed)
    lengths = [len(example) for example in examples]
    steps = settings.epochs * math.ceil(len(examples) / settings.batch_size)
    stepper = Stepper(model, settings, steps, loss or model.loss)
    dev_f1 = stepper.mixed_precision()(dev_f1)
    trained = Trained([], {"loss": [], "dev_f1": []})
    if resume and resume.is_file():
        trained = restore_state(resume, model, stepper)
        say(f"{title}: resuming after epoch {trained.epochs}")
    for _ in range(trained.epochs):  # The shuffler must be where it was.
        grouped_batches(lengths, settings.batch_size, shuffler)
    with progress_bar(title, total=(settings.epochs - trained.epochs) * sum(lengths)) as advance:
        for epoch in range(trained.epochs + 1, settings.epochs + 1):
            model.train()
            losses = []
            for batch in grouped_batches(lengths, settings.batch_size, shuffler):
                losses.append(stepper.step([examples[index] for index in batch]))
                advance(sum(lengths[index] for index in batch))
            model.eval()
            mean_loss, f1 = sum(losses) / len(losses), dev_f1()
            best = Checkpoint(epoch, f1, copy_weights(model, storage))
            news = f"loss {mean_loss:.4f}, dev F1 {f1:.4f}"
            if stepper.average:
                with stepper.average.in_use():
                    if (averaged_f1 := dev_f1()) >= f1:
                        best = Checkpoint(epoch, averaged_f1, copy_weights(model, storage))
                news += f", averaged {averaged_f1:.4f}"
            trained.add(best, mean_loss, keep)
            if resume and epoch < settings.epochs:
                save_state(resume, model, stepper, trained)
            say(f"{title}: epoch {epoch}/{settings.epochs}, {news}")
    return trained


def grouped_batches(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    """Batches of like length in random order. The jitter changes their members each epoch."""
    order = sorted(range(len(lengths)), key=lambda n: lengths[n] * shuffler.uniform(0.95, 1.05))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    shuffler.shuffle(batches)
    return batches
