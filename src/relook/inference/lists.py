"""A first look that is the user's lists: no encoder, and nothing learnt.

The matcher ignores case and spacing, and leaves it to a trained model to judge each match. Here,
a few rules of spelling judge it. Their scores rank matches, and are not calibrated.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from relook.document import Document, Hit
from relook.errors import RelookError
from relook.inference.abbreviations import abbreviations
from relook.knowledge.names.keys import name_key
from relook.knowledge.names.table import UNTYPED, NameEntry, NameTable
from relook.models.families import reading
from relook.models.schema import Schema
from relook.models.spans import FLOOR, SpanTable
from relook.settings import Section
from relook.tokenization import Splitter, TokenBatch, TokenKind

MAX_TYPES = 1000

_AS_LISTED, _RESPELT, _DOUBTFUL = 0.9, 0.8, 0.3
_SHORT = 5  # Up to so many letters, a name is easily another word by chance.
_WORDS = regex.compile(r"[\p{L}\p{N}'’]+")
_SHORT_FORM = regex.compile(r"\s?[(（](?=[\w-]{0,11}\p{Lu})(\w[\w-]{1,11})[;,)）]")
_FUNCTION_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can
    could did do does done down each even ever few for from get go had has have he her here him his
    how i if in into is it its just less like many may me might more most much must my near new next
    no nor not now of off on once one only or other our out over own per same she should so some
    such than that the their them then there these they this those to too two under up upon us very
    via was we well were what when where which while who why will with would yes yet you your
    """.split()  # noqa: SIM905
)


class ListedTypes(Section):
    """What a model of lists alone holds in place of a prior."""

    units: TokenKind
    types: list[str]

    @classmethod
    def of(cls, table: NameTable, units: TokenKind, labels: Iterable[str]) -> "ListedTypes":
        """A type that differs only in case from one of `labels` is spelt as that label."""
        spelt = {label.casefold(): label for label in labels}
        types: dict[str, str] = {}
        for kind in dict.fromkeys(table.types()):
            types.setdefault(kind.casefold(), spelt.get(kind.casefold(), kind))
        return cls(units=units, types=sorted(types.values()))

    @classmethod
    def load(cls, file: Path) -> "ListedTypes":
        with reading(file):
            return cls.model_validate_json(file.read_bytes())

    def labels(self, told: Mapping[str, str]) -> dict[str, str]:
        """The label of each type, which is in lower case."""
        meant = {kind.casefold(): label for kind, label in told.items()}
        labels = {kind.casefold(): meant.get(kind.casefold(), kind) for kind in self.types}
        if (count := len(set(labels.values()))) > MAX_TYPES:
            raise RelookError(
                f"the lists have {count:,} types, and each would be a label; the limit is "
                f"{MAX_TYPES:,}. Choose another column as knowledge.columns.type, or merge "
                "types in knowledge.labels."
            )
        return labels


class Found(NamedTuple):
    """In place of an encoder's Decoding."""

    table: SpanTable

    def spans(self, floor: float = FLOOR) -> SpanTable:
        return self.table


class Lists:
    """It answers what the Extractor asks of a Model."""

    def __init__(self, table: NameTable, listed: ListedTypes, told: Mapping[str, str]) -> None:
        self.table, self.splitter = table, Splitter(kind=listed.units)
        labels = listed.labels(told)
        self.labels = sorted(set(labels.values()))
        self.schema = Schema(self.labels)
        self._number = {kind: self.labels.index(label) for kind, label in labels.items()}
        self._told = {kind.casefold() for kind in told}
        self._judged = lru_cache(maxsize=100_000)(self._judge)

    def read(self, tokens: TokenBatch) -> Found:
        """Of matches that overlap, the longest wins, then the leftmost, then the likeliest."""
        matches = self.table.match(tokens)
        has_case = np.array([not (text[1:].islower() or text.isupper()) for text in tokens.texts])
        written = tokens.strings(matches.start, matches.end)
        cased = has_case[tokens.text[matches.start]].tolist()
        judged = map(self._judged, matches.name.tolist(), written, cased)
        rows = [(match, *one) for match, readings in enumerate(judged) for one in readings]
        match, label, p = np.array(rows).reshape(-1, 3).T
        start, end = matches.start[match.astype(int)], matches.end[match.astype(int)]
        spans = self._chosen(SpanTable.of(start, end, label, p))
        if defined := list(self._short_forms(tokens, spans[spans.first])):
            start, end, label = np.array(defined).T
            # What the text says that a short form means counts for more than the lists.
            places = SpanTable.of(start, end, 0 * label)
            spans = spans[~replace(spans, label=0 * spans.label).among(places)]
            spans = self._chosen(spans.joined(SpanTable.of(start, end, label, _RESPELT)))
        return Found(spans)

    def named(self, texts: Sequence[str]) -> dict[str, list[Hit]]:
        """The entries of each text that is a listed name."""
        return {
            text: [Hit(e.title, ", ".join(e.types), 1.0) for e in entries]
            for text, entries in zip(texts, self.table.named(texts), strict=True)
            if entries
        }

    def _chosen(self, spans: SpanTable) -> SpanTable:
        likely = np.flatnonzero(spans.p_first > _DOUBTFUL)
        some, first = spans[likely], np.zeros(len(spans), bool)
        order = np.lexsort((-some.p_first, some.start, some.start - some.end))
        first[likely] = self.schema.without_clashes(some, order)
        return replace(spans, first=first, best=first)

    def _judge(self, name: int, written: str, has_case: bool) -> tuple[tuple[int, float], ...]:
        """Each label of a match, with its score. Namesakes of other labels lower the best's."""
        scores: dict[int, float] = {}
        for entry in self.table.entries(name):
            score = max(_score(written, spelling, has_case) for spelling in entry.spellings)
            label = self._label(entry)
            scores[label] = max(scores.get(label, 0), score)
        best, *others = sorted(scores, key=lambda label: -scores[label])  # Or the first listed.
        if scores[best] > _DOUBTFUL and any(scores[other] == scores[best] for other in others):
            scores[best] -= _DOUBTFUL
        return (best, scores[best]), *((other, _DOUBTFUL) for other in others)

    def _label(self, entry: NameEntry) -> int:
        """Of its first type that knowledge.labels names, or else of its first."""
        kinds = [kind.casefold() for kind in entry.types or [UNTYPED]]
        return self._number[next((kind for kind in kinds if kind in self._told), kinds[0])]

    def _short_forms(self, tokens: TokenBatch, found: SpanTable) -> Iterator[tuple[int, int, int]]:
        """Each use of a short form that its text defines, as in "atrial fibrillation (AF)"."""
        texts, uses = tokens.texts, []
        before_bracket = [
            texts[text][end : end + 2].lstrip()[:1] in ("(", "（")
            for text, _, end in tokens.places(found.start, found.end)
        ]
        long_forms = found[np.array(before_bracket, bool)].entities(tokens, self.labels)
        for number, entities in enumerate(long_forms):
            defined: dict[str, int] = {}
            for entity in entities:
                short = _SHORT_FORM.match(texts[number], entity.end)
                alone = replace(entity, start=0, end=len(entity.text))
                if short and abbreviations(Document(f"{entity.text} ({short[1]})", [alone])):
                    defined.setdefault(short[1], self.labels.index(entity.label))
            for form, label in defined.items():
                at = -1
                while (at := texts[number].find(form, at + 1)) >= 0:
                    uses.append((number, at, at + len(form), label))
        text, first, last, labels = np.array(uses, np.int64).reshape(-1, 4).T
        start, end = tokens.covering(text, first, last)
        whole = (tokens.start[start] == first) & (tokens.end[end - 1] == last)
        return zip(start[whole].tolist(), end[whole].tolist(), labels[whole].tolist(), strict=True)


def _score(written: str, listed: str, has_case: bool) -> float:
    """`has_case` is whether the text's capitals say anything: those of a query do not."""
    words, key = _WORDS.findall(written.lower()), name_key(listed)
    is_short_form = len(key) <= _SHORT and any(map(str.isupper, listed[1:]))
    if not any(map(str.isalpha, written)) and len(key) < _SHORT:
        return _DOUBTFUL
    if len(words) == 1 and words[0] in _FUNCTION_WORDS:  # "WHO" is a name, and "Who" is none.
        return _AS_LISTED if written == listed and is_short_form else _DOUBTFUL
    if written == listed:
        return _AS_LISTED
    is_split = key != key.upper() and len(words) > len(_WORDS.findall(listed))
    if is_split and (len(key) <= _SHORT or not _FUNCTION_WORDS.isdisjoint(words)):  # "not ice"
        return _DOUBTFUL
    if is_short_form and has_case and not "".join(written.split()).startswith(listed.split()[0]):
        return _DOUBTFUL
    return _RESPELT
