"""A workspace's corpus: its splits, and what is wrong with them."""

from collections import Counter
from pathlib import Path

from relook.corpus.reader import read_corpus
from relook.corpus.splits import cut_dev, sentence_key, take_sample
from relook.document import Document
from relook.errors import RelookError, warn
from relook.progress import say
from relook.settings import DataSettings

MAX_LABELS = 200


def load_splits(data: DataSettings, seed: int) -> dict[str, list[Document]]:
    """Train, dev and test. Test is empty when there is no file for it."""
    train = read_corpus(Path(data.train), data.encoding)
    if data.dev is None:
        train, dev = cut_dev(train, data.dev_share, seed)
    else:
        dev = read_corpus(Path(data.dev), data.encoding)
    if data.train_limit is not None:
        train = take_sample(train, data.train_limit, seed)
    test = [] if data.test is None else read_corpus(Path(data.test), data.encoding)
    splits = {"train": train, "dev": dev, "test": test}
    _check(splits, data)
    return splits


def _check(splits: dict[str, list[Document]], data: DataSettings) -> None:
    labels = {
        name: Counter(entity.label for document in documents for entity in document.entities)
        for name, documents in splits.items()
    }
    if not labels["train"]:
        raise RelookError(f"{data.train}: no training sentence has an entity. Label some.")
    if len(labels["train"]) > MAX_LABELS:
        raise RelookError(
            f"{data.train}: {len(labels['train'])} labels, and the limit is {MAX_LABELS}. Merge some."
        )
    if not labels["dev"]:
        raise RelookError(
            f"{data.dev or data.train}: no dev sentence has an entity, so no model can be chosen. "
            "Give data.dev a labelled file, or raise data.dev_share."
        )
    trained_on = set(map(sentence_key, splits["train"]))
    for name, documents in splits.items():
        say(f"{name}: {len(documents):,} sentences, {labels[name].total():,} entities")
        if unseen := sorted(set(labels[name]) - set(labels["train"])):
            warn(
                f"{name} has labels that training lacks, and they count as missed: {', '.join(unseen)}."
            )
        if name != "train" and (copies := sum(sentence_key(d) in trained_on for d in documents)):
            warn(f"{copies} of the {name} sentences also occur in training, which flatters scores.")
        if any(document.relations for document in documents):
            warn(f"{name} has relations. The tagger learns and scores only entities.")
