"""Train a first look without one fold, and keep its best epochs in half precision."""

import torch

from relook.io import read_documents, read_json, replacing, write_json
from relook.models.families import new_model, save_model
from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.settings import Settings
from relook.training.first_look import labelled, train_first_look
from relook.training.matches import has_names


def main(settings: Settings, fold: int) -> dict[str, list[float]]:
    corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
    seen = [n for n, home in enumerate(read_json(layout.FOLD_OF_SENTENCE)) if home != fold]
    seed = settings.seed + 1 + fold
    names = has_names(layout.matches("train"))
    model = new_model(corpus, settings.encoder, settings.span_in_use, seed=seed, reads_names=names)
    with resumable(f"train_fold@{fold}") as resume, replacing(layout.FOLDS / str(fold)) as folder:
        trained = train_first_look(
            model,
            labelled(model, corpus, layout.matches("train")).take(seen),
            labelled(model, dev, layout.matches("dev")),
            settings=settings.train.model_copy(update={"epochs": settings.jackknife.epochs}),
            seed=seed,
            title=f"fold {fold}",
            keep=settings.jackknife.checkpoints,
            storage=torch.float16,
            resume=resume,
        )
        kept = [f"epoch-{checkpoint.epoch}" for checkpoint in trained.checkpoints]
        for name, checkpoint in zip(kept, trained.checkpoints, strict=True):
            save_model(model, folder / name, checkpoint.weights)
        write_json(folder / "fold.json", {"checkpoints": kept, "trained_on": seen})
    return trained.curves
