"""How likely each name match is to be a mention of each label, before any encoder reads it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relook.arrays import Flags, Floats, Ints, ranges
from relook.errors import RelookError
from relook.io import read_json, to_json
from relook.knowledge.names.keys import name_key
from relook.knowledge.names.matcher import Matches
from relook.knowledge.names.table import NameEntry, NameTable
from relook.tokenization import TokenBatch

BIAS = "bias"
# What differs between the matches of one name, in the order of `match_features`.
MATCH_FEATURES = ("around", "across", "capital", "same spelling", "plural")

_TERMS, _NAMESAKES, _LONGEST = 16, 8, 12
_TOLD = 0.9  # The least probability of a label that the user gave to a type.


class Name(NamedTuple):
    """What the prior reads of a name. Only a name with letter case has `spellings`."""

    features: list[str]
    types: set[str]
    spellings: tuple[str, ...]


class NamePrior:
    """A multinomial logistic regression. A feature has a weight for each label, then for none."""

    def __init__(
        self,
        labels: Sequence[str],
        weights: Mapping[str, Sequence[float]],
        type_labels: Mapping[str, str] | None = None,
    ) -> None:
        self.labels, self.weights, self.type_labels = list(labels), weights, dict(type_labels or {})
        for kind, label in self.type_labels.items():
            if label not in self.labels:
                raise RelookError(
                    f"knowledge.labels gives the type {kind!r} the label {label!r}, which the "
                    f"model lacks. Choose one of: {', '.join(self.labels)}."
                )
        self._told = {kind.casefold(): labels.index(to) for kind, to in self.type_labels.items()}
        # Row 0 is for features that training never met.
        self._row = {feature: n for n, feature in enumerate(weights, 1)}
        self._matrix = np.array([[0.0] * (len(labels) + 1), *weights.values()], np.float32)
        self._match_weights = self._matrix[[self._row.get(one, 0) for one in MATCH_FEATURES]]
        self._scored = lru_cache(maxsize=100_000)(self._score)

    def with_types(self, type_labels: Mapping[str, str]) -> "NamePrior":
        """Names of these types get their label, whatever was learnt. Replaces earlier types."""
        return NamePrior(self.labels, self.weights, type_labels)

    def probabilities(self, table: NameTable, tokens: TokenBatch, matches: Matches) -> Floats:
        """[M, L + 1]. The last column is for no entity."""
        width = len(self.labels) + 1
        if not len(matches):
            return np.zeros((0, width), np.float32)
        names, which = np.unique(matches.name, return_inverse=True)
        packed, spellings = zip(*[self._scored(table, n) for n in names.tolist()], strict=True)
        scores, told = (
            np.frombuffer(b"".join(packed), np.float32).reshape(-1, 2, width).swapaxes(0, 1)
        )
        flags = match_features(tokens, matches, spellings, which)
        scores = scores[which] + flags.astype(np.float32) @ self._match_weights
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        if self._told:
            told = told[which]
            probabilities = told + (1 - told.sum(axis=1, keepdims=True)) * probabilities
        return probabilities

    def save(self, file: Path) -> None:
        record = {"labels": self.labels, "type_labels": self.type_labels, "weights": self.weights}
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(to_json(record) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, file: Path) -> "NamePrior":
        try:
            return cls(**read_json(file))
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise RelookError(
                f"{file}: the name prior is damaged ({error}). Copy it again, or train again."
            ) from error

    def _score(self, table: NameTable, number: int) -> tuple[bytes, tuple[str, ...]]:
        """[2, L + 1]: the name's scores, and the probability that its types settle.

        As bytes, which take less memory than small arrays and are quicker to join.
        """
        name = describe(table.entries(number))
        scores = np.zeros((2, len(self.labels) + 1), np.float32)
        self._matrix.take([self._row.get(one, 0) for one in name.features], 0).sum(0, out=scores[0])
        if told := {self._told[kind] for kind in name.types if kind in self._told}:
            scores[1, list(told)] = _TOLD / len(told)
        return scores.tobytes(), name.spellings


def describe(entries: list[NameEntry]) -> Name:
    """The strings of these features are part of the model's format."""
    spellings = tuple(spelling for entry in entries for spelling in entry.spellings)
    key = name_key(spellings[0])
    is_cased = key != key.upper()
    types = {kind.casefold() for entry in entries for kind in entry.types}
    features = [
        BIAS,
        f"length={min(len(key), _LONGEST)}",
        *([f"suffix={key[-3:]}"] if is_cased else [f"first={key[0]}", f"last={key[-1]}"]),
        *(f"type={kind}" for kind in sorted(types)),
        *dict.fromkeys(f"term={t}" for entry in entries[:_NAMESAKES] for t in entry.terms[:_TERMS]),
    ]
    return Name(features, types, spellings if is_cased else ())


def match_features(
    tokens: TokenBatch, matches: Matches, spellings: Sequence[tuple[str, ...]], which: Ints
) -> Flags:
    """[M, len(MATCH_FEATURES)]. Match m's name has `spellings[which[m]]`."""
    start, end, length = matches.start, matches.end, matches.end - matches.start
    flags = np.zeros((len(matches), len(MATCH_FEATURES)), bool)
    flags[1:, 0] = np.maximum.accumulate(end)[:-1] >= end[1:]
    flags[:-1, 0] |= start[1:] == start[:-1]
    longest = np.zeros(len(tokens) + 1, np.int64)  # Of the matches over each gap between tokens.
    np.maximum.at(longest, ranges(start + 1, end), np.repeat(length, length - 1))
    flags[:, 1] = ~flags[:, 0] & (np.maximum(longest[start], longest[end]) > length)

    cased = np.flatnonzero(np.fromiter(map(bool, spellings), bool, len(spellings))[which])
    written = tokens.strings(start[cased], end[cased])
    listed = map(spellings.__getitem__, which[cased].tolist())
    flags[cased, 2:] = np.frombuffer(b"".join(map(_spelling, written, listed)), bool).reshape(-1, 3)
    return flags


def token_features(
    start: Ints, end: Ints, probabilities: Floats, token_count: int
) -> NDArray[np.float32]:
    """[N, 4 * (2L + 1)]. For each of the roles B, I, E and S: the maximum of [p, sqrt(p), 1] over
    the matches that give a token that role, where p has the probabilities of the L labels.
    """
    labels = probabilities.shape[1] - 1
    match, token = np.repeat(np.arange(len(start)), end - start), ranges(start, end)
    is_first, is_last = token == start[match], token == end[match] - 1
    slot = 4 * token + np.where(is_first, 3 * is_last, 1 + is_last)
    features = np.zeros((4 * token_count, 2 * labels + 1), np.float32)
    for label, column in enumerate(probabilities[:, :labels].T.astype(np.float32)):
        np.maximum.at(features[:, label], slot, column[match])
    features[slot, labels:-1] = np.sqrt(features[slot, :labels])
    features[slot, -1] = 1
    return features.reshape(token_count, 4 * (2 * labels + 1))


@lru_cache(maxsize=20_000)
def _spelling(written: str, listed: tuple[str, ...]) -> bytes:
    is_same = written in listed
    is_plural = not is_same and written[-1] in "sS" and name_key(written) != name_key(listed[0])
    return bytes((written[0].isupper(), is_same, is_plural))
