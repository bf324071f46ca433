"""A workspace's corpus: its files read, split and checked."""

import math
from pathlib import Path

from relook.chunks import MAX_TEXT_CHARACTERS
from relook.corpus.reader import read_corpus
from relook.corpus.splits import assign_folds, cut_dev, sentence_key, take_sample
from relook.corpus.unlabelled import read_inputs
from relook.document import Document
from relook.errors import RelookError
from relook.progress import say
from relook.settings import Settings
from relook.training.checks import check_splits

# The teacher's scores for all of it are held in memory.
MAX_UNLABELLED_CHARACTERS = 20_000_000
_MAX_SCORES = 800_000_000


def load_splits(settings: Settings) -> tuple[dict[str, list[Document]], list[int]]:
    """Train, dev and test (empty without a file), and the fold of each training sentence."""
    data = settings.data
    seed = settings.seed if data.seed is None else data.seed
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for name, paths in (("train", data.train_files), ("dev", [data.dev]), ("test", [data.test])):
        for path in filter(None, paths):
            kind, documents = read_corpus(Path(path), data)
            splits[name] += documents
            say(f"{path}: {kind} format, {len(documents):,} texts")
    if settings.lists_only:
        return splits, []
    if data.dev is None:
        splits["train"], splits["dev"] = cut_dev(splits["train"], data.dev_share, seed)
    if data.train_limit is not None:
        splits["train"] = take_sample(splits["train"], data.train_limit, seed)
    if data.fraction < 1:
        size = math.ceil(data.fraction * len(splits["train"]))
        splits["train"] = take_sample(splits["train"], size, seed)
    check_splits(splits, settings)
    return splits, assign_folds(splits["train"], len(settings.folds), seed)


def load_unlabelled(settings: Settings, splits: dict[str, list[Document]]) -> list[str]:
    """Without copies of labelled texts: train is taught anyway, and dev and test must not be."""
    if settings.lists_only or not settings.data.unlabelled:
        return []
    labelled = {sentence_key(document) for split in splits.values() for document in split}
    labels = len({entity.label for document in splits["train"] for entity in document.entities})
    a_token = labels * (settings.span.max_length if settings.task == "span" else 4) + 1
    limit = min(MAX_UNLABELLED_CHARACTERS, _MAX_SCORES // a_token)
    texts, room, encoding = [], limit, settings.data.encoding
    for path in map(Path, settings.data.unlabelled):
        found = []
        for record in read_inputs(path, encoding, "auto", MAX_TEXT_CHARACTERS, "data.encoding"):
            if isinstance(record, RelookError):
                raise record
            if (room := room - len(record["text"])) < 0:
                raise RelookError(
                    f"{path}: data.unlabelled is over the limit of "
                    f"{limit:,} characters in all. Give a sample."
                )
            if record["text"].strip():
                found.append(record["text"])
        new = [text for text in found if sentence_key(Document(text, [])) not in labelled]
        say(f"{path}: {len(new):,} texts, without {len(found) - len(new):,} that are labelled")
        texts += new
    return texts
