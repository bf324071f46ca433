"""Train the first look on all training sentences."""

from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.settings import Settings
from relook.storage import read_documents, replacing
from relook.training.first_look import new_tagger, train_tagger


def main(settings: Settings) -> dict[str, list[float]]:
    corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
    tagger = new_tagger(corpus, settings.encoder, settings.seed)
    with resumable("train_base") as resume, replacing(layout.BASE) as folder:
        trained = train_tagger(
            tagger,
            corpus,
            dev,
            settings=settings.train,
            seed=settings.seed,
            title="base",
            resume=resume,
        )
        tagger.save(folder, trained.checkpoints[0].weights)
    return trained.curves
