"""Train the same first look with no knowledge, so that the report can say what knowledge adds."""

from relook.io import read_documents, read_json, replacing, write_json
from relook.pipeline import layout
from relook.settings import Settings


def main(settings: Settings) -> dict[str, list[float]]:
    is_wanted = read_json(layout.CONTROL_WANTED)
    with replacing(layout.CONTROL) as folder:
        write_json(folder / "training.json", {"trained": is_wanted})
        if not is_wanted:
            return {}
        from relook.pipeline.resuming import resumable  # Slow to import.
        from relook.training.base import train_base

        texts = read_documents(layout.TRAIN), read_documents(layout.DEV)
        with resumable("train_control") as resume:
            return train_base(folder, settings, *texts, read_json(layout.UNLABELLED), None, resume)
