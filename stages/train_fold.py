"""Train a first look without one fold, and keep its best epochs in half precision."""

import torch

from relook.io import read_documents, read_json, replacing, write_json
from relook.models.families import new_model
from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.settings import Settings
from relook.training.first_look import train_first_look


def main(settings: Settings, fold: int) -> dict[str, list[float]]:
    corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
    seen = [n for n, home in enumerate(read_json(layout.FOLD_OF_SENTENCE)) if home != fold]
    seed = settings.seed + 1 + fold
    model = new_model(corpus, settings.encoder, settings.span_in_use, seed=seed)
    with resumable(f"train_fold@{fold}") as resume, replacing(layout.FOLDS / str(fold)) as folder:
        trained = train_first_look(
            model,
            [corpus[number] for number in seen],
            dev,
            settings=settings.train.model_copy(update={"epochs": settings.jackknife.epochs}),
            seed=seed,
            title=f"fold {fold}",
            keep=settings.jackknife.checkpoints,
            storage=torch.float16,
            resume=resume,
        )
        names = [f"epoch-{checkpoint.epoch}" for checkpoint in trained.checkpoints]
        for name, checkpoint in zip(names, trained.checkpoints, strict=True):
            model.save(folder / name, checkpoint.weights)
        write_json(folder / "fold.json", {"checkpoints": names, "trained_on": seen})
    return trained.curves
