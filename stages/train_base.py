"""Train the first look on all training sentences."""

from relook.io import read_documents, replacing
from relook.models.families import new_model
from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.settings import Settings
from relook.training.first_look import train_first_look


def main(settings: Settings) -> dict[str, list[float]]:
    corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
    model = new_model(corpus, settings.encoder, settings.span_in_use, seed=settings.seed)
    with resumable("train_base") as resume, replacing(layout.BASE) as folder:
        trained = train_first_look(
            model,
            corpus,
            dev,
            settings=settings.train,
            seed=settings.seed,
            title="base",
            relations=settings.task == "span",
            resume=resume,
        )
        model.save(folder, trained.checkpoints[0].weights)
    return trained.curves
