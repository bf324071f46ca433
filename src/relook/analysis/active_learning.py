"""Which unlabelled texts are most worth a person's time."""

import re
from collections.abc import Iterable

import numpy as np

from relook.inference.trace import Proposal
from relook.knowledge.terms import fold

_GRAM = 5
_NEAR_DUPLICATE = 0.6


def uncertainty(proposal: Proposal) -> list[float]:
    """The errors that the first look expects of itself in each text, over the root of its length.

    Undivided, long texts would always lead; divided by the length, fragments would.
    """
    tokens, spans = proposal.tokens, proposal.spans
    wrong = np.where(spans.first, 1 - spans.p_first, spans.p_first)
    expected = np.bincount(tokens.text[spans.start], wrong, len(tokens.texts))
    return (expected / np.sqrt(np.diff(tokens.text_offset).clip(1))).tolist()


class DistinctTexts:
    """Texts, of which none is nearly the same as one before it."""

    def __init__(self) -> None:
        self.kept: list[str] = []
        self.dropped = 0
        self._seen: list[tuple[str, set[str]]] = []

    def offer(self, text: str, unsure: Iterable[str]) -> None:
        """A text that is unsure of another name is no duplicate, however alike the rest is."""
        plain, names = _plain(text), list(map(_plain, unsure))
        grams = {plain[start : start + _GRAM] for start in range(max(len(plain) - _GRAM, 0) + 1)}
        alike = (theirs for other, theirs in self._seen if all(name in other for name in names))
        if any(_jaccard(grams, theirs) >= _NEAR_DUPLICATE for theirs in alike):
            self.dropped += 1
        else:
            self.kept.append(text)
            self._seen.append((plain, grams))


def _plain(text: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[\W_]+", "", fold(text)))


def _jaccard(one: set[str], other: set[str]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared)
