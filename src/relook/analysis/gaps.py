"""Names that the first look is unsure of, and that the knowledge base lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from relook.document import overlap_search
from relook.inference.trace import Proposal
from relook.inference.uncertainty import edges_of
from relook.knowledge.names.matcher import NO_NAME
from relook.knowledge.names.table import NameTable
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import fold

_QUERIES_AT_ONCE = 20


class UnsureNames:
    def __init__(self, threshold: float, labels: Sequence[str]) -> None:
        self._threshold, self._labels = threshold, labels
        self._guesses = defaultdict[str, Counter[tuple[str, str]]](Counter)

    def add(self, proposal: Proposal, copies: Mapping[str, int]) -> list[list[str]]:
        """Count and return each text's names: the likeliest span of each uncertain region."""
        tokens = proposal.tokens
        disputed = proposal.samples.disputed(self._threshold).entities(tokens, self._labels)
        near, names = list(map(overlap_search, disputed)), [list[str]() for _ in tokens.texts]
        for number, start, end in tokens.places(*edges_of(proposal.regions(self._threshold))):
            name = max(near[number](start, end), key=lambda one: one.score or 0)
            self._guesses[fold(name.text)][name.text, name.label] += copies[tokens.texts[number]]
            names[number].append(name.text)
        return names

    def missing_from(self, knowledge: KnowledgeSource | NameTable) -> Iterator[dict[str, Any]]:
        """The most frequent first, each in its usual spelling and with its usual label."""
        ranked = sorted(self._guesses.values(), key=lambda guesses: -guesses.total())
        for first in range(0, len(ranked), _QUERIES_AT_ONCE):
            some = [
                (*g.most_common(1)[0][0], g.total())
                for g in ranked[first : first + _QUERIES_AT_ONCE]
            ]
            listed = _listed(knowledge, [name for name, _, _ in some])
            for (name, label, count), is_listed in zip(some, listed, strict=True):
                if not is_listed:
                    yield {"name": name, "count": count, "label": label}


def _listed(knowledge: KnowledgeSource | NameTable, names: list[str]) -> list[bool]:
    if isinstance(knowledge, NameTable):
        return (knowledge.find(names) != NO_NAME).tolist()
    return list(map(bool, knowledge.search(names, 1, by_name=True)))
