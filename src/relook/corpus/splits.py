"""Seeded splits that keep copies of a sentence on one side."""

import hashlib
import random
import unicodedata
from collections.abc import Sequence

from relook.document import Document
from relook.errors import RelookError


def sentence_key(document: Document) -> str:
    """Equal for sentences that differ only in case, width or spacing."""
    return "".join(unicodedata.normalize("NFKC", document.text).casefold().split())


def sentence_hash(document: Document, seed: int = 0) -> str:
    key = f"{seed} {sentence_key(document)}".encode("utf-8", "backslashreplace")
    return hashlib.sha256(key).hexdigest()[:16]


def cut_dev(
    documents: Sequence[Document], share: float, seed: int
) -> tuple[list[Document], list[Document]]:
    """Training and dev sentences, each in their original order.

    A sentence's turn comes from its own hash, so dev barely changes when the corpus grows.
    """
    held: set[int] = set()
    groups = _groups(documents)
    for group in sorted(groups, key=lambda g: sentence_hash(documents[g[0]], seed))[:-1]:
        if len(held) >= share * len(documents):
            break
        held.update(group)
    train = [document for number, document in enumerate(documents) if number not in held]
    return train, [documents[number] for number in sorted(held)]


def take_sample(documents: Sequence[Document], size: int, seed: int) -> list[Document]:
    chosen = random.Random(seed).sample(range(len(documents)), min(size, len(documents)))
    return [documents[number] for number in sorted(chosen)]


def assign_folds(documents: Sequence[Document], count: int, seed: int) -> list[int]:
    """The fold of each sentence, if there are folds."""
    if not count:
        return []
    groups = _groups(documents)
    random.Random(seed).shuffle(groups)
    if len(groups) < count:
        raise RelookError(
            f"data.train: {len(groups)} distinct training sentences cannot fill {count} folds. "
            "Add sentences, or list fewer folds."
        )
    folds, sizes = [0] * len(documents), [0] * count
    for group in groups:
        smallest = sizes.index(min(sizes))
        sizes[smallest] += len(group)
        for number in group:
            folds[number] = smallest
    return folds


def _groups(documents: Sequence[Document]) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for number, document in enumerate(documents):
        groups.setdefault(sentence_key(document), []).append(number)
    return list(groups.values())
