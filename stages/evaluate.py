"""Score the packaged model on dev and, if there is one, on test."""

from relook.evaluation.metrics import measure
from relook.extractor.loading import load_looks
from relook.pipeline import layout
from relook.settings import Settings
from relook.storage import read_documents, write_json


def main(settings: Settings) -> None:
    looks = load_looks(layout.MODEL)
    splits = {"dev": read_documents(layout.DEV), "test": read_documents(layout.TEST)}
    write_json(
        layout.METRICS, {name: measure(looks, gold) for name, gold in splits.items() if gold}
    )
