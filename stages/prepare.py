"""Read the corpus, and write its splits and folds in canonical form."""

from relook.corpus.corpus import load_splits
from relook.corpus.splits import assign_folds
from relook.pipeline import layout
from relook.settings import Settings
from relook.storage import replacing, write_json, write_records


def main(settings: Settings) -> None:
    seed = settings.seed if settings.data.seed is None else settings.data.seed
    splits = load_splits(settings.data, seed)
    folds = assign_folds(splits["train"], len(settings.folds), seed)
    with replacing(layout.CORPUS) as folder:
        for name, documents in splits.items():
            write_records(folder / f"{name}.jsonl", (document.to_dict() for document in documents))
        write_json(folder / layout.FOLD_OF_SENTENCE.name, folds)
