"""Find the listed names in the corpus, and learn what each is likely to be."""

from relook.inference.lists import ListedTypes
from relook.inference.names import Names
from relook.io import read_documents, read_json, replacing, write_json
from relook.knowledge.names.table import NameTable
from relook.pipeline import layout
from relook.settings import Settings
from relook.tokenization import Splitter
from relook.training.augmentation import augmented_corpus
from relook.training.checks import plain_splitter
from relook.training.matches import learn_prior, save_matches


def main(settings: Settings) -> None:
    corpus, unlabelled = read_documents(layout.TRAIN), read_json(layout.UNLABELLED)
    splitter = plain_splitter(corpus, settings.encoder)
    if settings.lists_only:
        _note_types(splitter)
        return
    copies = settings.fast.swaps if settings.profile == "fast" else 0
    excerpts = [one.text for one in augmented_corpus(corpus, splitter, None, settings, copies)]
    dev = [document.text for document in read_documents(layout.DEV)]
    with replacing(layout.MATCHES) as folder:
        table, names, listed = NameTable(layout.NAMES), None, None
        write_json(folder / layout.PRIOR.name, None)  # DVC needs the file, with names or without.
        if settings.uses_names:
            prior, listed = learn_prior(table, corpus, splitter, settings.seed)
            prior.save(folder / layout.PRIOR.name)
            names = Names(table, prior)
        save_matches(folder / "train.npy", listed)
        write_json(folder / layout.CONTROL_WANTED.name, bool(names) and settings.names.control)
        write_json(folder / layout.STUDENT_TEXTS.name, excerpts + unlabelled)
        others = {"dev": dev, "unlabelled": unlabelled, "student": excerpts + unlabelled}
        for split, texts in others.items():
            save_matches(
                folder / f"{split}.npy", names.find(splitter.split(texts)) if names else None
            )


def _note_types(splitter: Splitter) -> None:
    """With nothing to learn from, a name is what its type says."""
    scored = [*read_documents(layout.DEV), *read_documents(layout.TEST)]
    labels = sorted({entity.label for document in scored for entity in document.entities})
    listed = ListedTypes.of(NameTable(layout.NAMES), splitter.kind, labels)
    with replacing(layout.MATCHES) as folder:
        write_json(folder / layout.PRIOR.name, listed.model_dump())
        write_json(folder / layout.CONTROL_WANTED.name, False)
        for split in ("train", "dev", "unlabelled"):
            save_matches(folder / f"{split}.npy", None)
