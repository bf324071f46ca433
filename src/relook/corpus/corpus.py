"""A workspace's corpus: its files read, split and checked."""

import math
from pathlib import Path

from relook.corpus.checks import check_splits
from relook.corpus.reader import read_corpus
from relook.corpus.splits import assign_folds, cut_dev, take_sample
from relook.document import Document
from relook.progress import say
from relook.settings import Settings


def load_splits(settings: Settings) -> tuple[dict[str, list[Document]], list[int]]:
    """Train, dev and test (empty without a file), and the fold of each training sentence."""
    data = settings.data
    seed = settings.seed if data.seed is None else data.seed
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for name, path in (("train", data.train), ("dev", data.dev), ("test", data.test)):
        if path is not None:
            kind, splits[name] = read_corpus(Path(path), data)
            say(f"{path}: {kind} format, {len(splits[name]):,} texts")
    if data.dev is None:
        splits["train"], splits["dev"] = cut_dev(splits["train"], data.dev_share, seed)
    if data.train_limit is not None:
        splits["train"] = take_sample(splits["train"], data.train_limit, seed)
    if data.fraction < 1:
        size = math.ceil(data.fraction * len(splits["train"]))
        splits["train"] = take_sample(splits["train"], size, seed)
    check_splits(splits, settings)
    return splits, assign_folds(splits["train"], len(settings.folds), seed)
