"""The corpus's name matches, kept in files so that models depend on them and not on the index."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from relook.document import Document
from relook.inference.name_prior import NamePrior
from relook.inference.names import Listed
from relook.knowledge.names.table import NameTable
from relook.models.model import exact_spans
from relook.tokenization import Splitter, TokenBatch


def learn_prior(
    table: NameTable, corpus: Sequence[Document], splitter: Splitter, seed: int
) -> tuple[NamePrior, Listed]:
    """The prior, and the corpus's matches as priors that never saw their names judge them."""
    from relook.training.name_prior import fit_prior  # scikit-learn is slow to import.

    labels = sorted({entity.label for document in corpus for entity in document.entities})
    tokens = splitter.split([document.text for document in corpus])
    matches, gold = table.match(tokens), exact_spans(corpus, tokens, labels)
    label_at = dict(zip(zip(gold.start, gold.end, strict=True), gold.label, strict=True))
    places = zip(matches.start, matches.end, strict=True)
    truth = np.array([label_at.get(place, len(labels)) for place in places], np.int64)
    prior, cross_fitted = fit_prior(table, tokens, matches, truth, labels, seed)
    return prior, Listed(matches.start, matches.end, cross_fitted)


def save_matches(file: Path, listed: Listed | None) -> None:
    np.save(file, np.column_stack(listed.rounded()) if listed else np.zeros((0, 0)))


def has_names(file: Path | None) -> bool:
    return file is not None and bool(np.load(file, mmap_mode="r").shape[1])


def marked(splitter: Splitter, texts: Sequence[str], file: Path | None) -> TokenBatch:
    """The texts' tokens, with the matches that `file` holds for them."""
    tokens = splitter.split(texts)
    if file is None or not has_names(file):
        return tokens
    saved = np.load(file)
    start, end = saved[:, :2].T.astype(np.int64)
    return Listed(start, end, saved[:, 2:].astype(np.float32)).marking(tokens)
