"""Train the first look on all training texts."""

from relook.io import read_documents, read_json, replacing
from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.settings import Settings
from relook.training.base import train_base


def main(settings: Settings) -> dict[str, list[float]]:
    texts = read_documents(layout.TRAIN), read_documents(layout.DEV), read_json(layout.UNLABELLED)
    with resumable("train_base") as resume, replacing(layout.BASE) as folder:
        return train_base(folder, settings, *texts, layout.MATCHES, resume)
