"""Read and check the corpus, and write its splits and folds in canonical form."""

from relook.io import replacing, write_json, write_records
from relook.pipeline import layout
from relook.settings import Settings
from relook.training.data import load_splits, load_unlabelled


def main(settings: Settings) -> None:
    splits, folds = load_splits(settings)
    unlabelled = load_unlabelled(settings, splits)
    with replacing(layout.CORPUS) as folder:
        for name, documents in splits.items():
            write_records(folder / f"{name}.jsonl", (document.to_dict() for document in documents))
        write_json(folder / layout.UNLABELLED.name, unlabelled)
        write_json(folder / layout.FOLD_OF_SENTENCE.name, folds)
    layout.remove_unlisted_folds(settings.folds)
