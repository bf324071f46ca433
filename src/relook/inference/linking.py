"""Gives each mention the id and title of its entry in the knowledge, or none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypedDict

import regex

from relook.document import Document, Entity
from relook.inference.abbreviations import abbreviations, long_forms
from relook.knowledge.names.keys import name_key
from relook.knowledge.names.nearest import grams
from relook.knowledge.names.table import NameEntry, NameTable
from relook.knowledge.terms import fold, search_terms

NEARLY_CERTAIN = 0.9

_MARGIN = 0.05  # By which the nearest entry must lead the next.
_CONTEXT = 300  # Characters on each side.
_CACHED = 10_000
# What tells close names apart: "type 2", "hepatitis B", "factor VIII", "Na+".
_MARKERS = regex.compile(r"\d+|\b(?:[a-z]|[ivx]+)\b|[+#\p{Greek}]")
_NOT_A_BREAK = regex.compile(r"['’]|(?<=\d),(?=\d{3})")

Mention = tuple[str, str]  # A label and a text.


class LinkState(TypedDict):
    """What linking learnt. It is stored as JSON, and holds for any table."""

    links: dict[str, dict[str, str]]  # For each label, the id of each training mention.
    types: dict[str, list[str]]  # For each label, the types that training found to suit it.
    type_labels: dict[str, str]  # What the user said that types mean.
    cut: float  # The least similarity of a nearest name.


class Link(NamedTuple):
    """`similarity` is 1 unless it rests on a nearest name."""

    entry: NameEntry
    similarity: float = 1.0


def default_state(type_labels: Mapping[str, str] | None = None) -> LinkState:
    return LinkState(links={}, types={}, type_labels=dict(type_labels or {}), cut=NEARLY_CERTAIN)


class Linker:
    def __init__(self, table: NameTable, state: LinkState | None = None) -> None:
        self.table, self.state = table, state or default_state()
        self._told = {kind.casefold(): label for kind, label in self.state["type_labels"].items()}
        links = self.state["links"].items()
        self._trained = {
            (label, name_key(text)): id for label, ids in links for text, id in ids.items()
        }
        self._listed: dict[Mention, list[NameEntry]] = {}
        self._with_id = lru_cache(_CACHED)(self._find_with_id)
        self._nearest = lru_cache(_CACHED)(self._find_nearest)

    def link(self, documents: Sequence[Document]) -> list[Document]:
        if not self.table.has_ids:
            return list(documents)
        return [
            replace(document, entities=list(map(self._linked, document.entities, links)))
            if any(links)
            else document
            for document, links in zip(documents, self.links(documents), strict=True)
        ]

    def links(self, documents: Sequence[Document]) -> list[list[Link | None]]:
        """The best link of each entity, before the cut."""
        listed = self._look_up((e.label, e.text) for one in documents for e in one.entities)
        return [self._links_in(document, listed) for document in documents]

    def _linked(self, e: Entity, link: Link | None) -> Entity:
        if link is None or link.entry.id is None or link.similarity < self.state["cut"]:
            return e
        return Entity(e.start, e.end, e.label, e.text, e.score, link.entry.id, link.entry.title)

    def _links_in(
        self, document: Document, listed: dict[Mention, list[NameEntry]]
    ) -> list[Link | None]:
        links: list[Link | None] = []
        defined = None
        for entity in document.entities:
            entries = listed[entity.label, entity.text]
            if entity.id is not None:
                entry = self._with_id(entity.id, entity.label, entity.text)
                links.append(entry and Link(entry))
            elif len(entries) == 1:
                links.append(Link(entries[0]))
            else:
                defined = abbreviations(document) if defined is None else defined
                links.append(self._resolve(document, entity, entries, defined))
        return links

    def _resolve(
        self,
        document: Document,
        entity: Entity,
        namesakes: list[NameEntry],
        defined: dict[str, list[str]],
    ) -> Link | None:
        """For a mention with several namesakes, or none. Its long form says most about it."""
        context = document.text[max(entity.start - _CONTEXT, 0) : entity.end + _CONTEXT]
        forms = long_forms(entity.text, defined)
        for (_, form), entries in self._look_up((entity.label, form) for form in forms).items():
            if entries:
                return _by_context(entries, form, context)
        if namesakes:
            return _by_context(namesakes, entity.text, context)
        return self._nearest(entity.label, forms[0] if forms else entity.text)

    def _look_up(self, mentions: Iterable[Mention]) -> dict[Mention, list[NameEntry]]:
        """The entry that training gave each mention, or else those of its name that suit it."""
        if len(self._listed) > _CACHED:
            self._listed = {}
        listed, wanted = self._listed, dict.fromkeys(mentions)
        if new := [mention for mention in wanted if mention not in listed]:
            named = self.table.named([text for _, text in new])
            for (label, text), entries in zip(new, named, strict=True):
                id = self._trained.get((label, name_key(text)))
                if id and (entry := self._with_id(id, label, text)):
                    listed[label, text] = [entry]
                else:
                    suited = {e.id: e for e in reversed(entries) if self._suits(e, label)}
                    if len(suited) > 1 and None in suited:  # A list without ids may repeat a name.
                        del suited[None]
                    listed[label, text] = list(suited.values())
        return {mention: listed[mention] for mention in wanted}

    def _find_with_id(self, id: str, label: str, text: str) -> NameEntry | None:
        """Of several tables' rows with one number: the one of that name, or else of that type."""
        entries = self.table.with_id(id)
        if len(entries) > 1:
            named = [entry for entry in self.table.named([text])[0] if entry.id == id]
            entries = named[:1] or [entry for entry in entries if self._suits(entry, label)]
        return entries[0] if len(entries) == 1 else None

    def _suits(self, entry: NameEntry, label: str) -> bool:
        """An entry with no type suits every label."""
        known = (label.casefold(), *self.state["types"].get(label, ()))
        return not entry.types or any(
            self._told[kind] == label if kind in self._told else kind in known
            for kind in map(str.casefold, entry.types)
        )

    def _find_nearest(self, label: str, text: str) -> Link | None:
        """By the Dice coefficient of n-grams."""
        ours, markers = grams(text), _markers(text)
        links = [
            Link(entry, 2 * len(ours & theirs) / (len(ours) + len(theirs)))
            for entry in self.table.near(text)
            if self._suits(entry, label) and _markers(entry.spellings[0]) == markers
            for theirs in [grams(entry.spellings[0])]
        ]
        if not links:
            return None
        best = max(links, key=lambda link: link.similarity)
        rivals = (link.similarity for link in links if link.entry.id != best.entry.id)
        return best if best.similarity - max(rivals, default=0) >= _MARGIN else None


def _by_context(namesakes: list[NameEntry], text: str, context: str) -> Link | None:
    """The one with most terms in the context; else the one so spelt; else the one so titled."""
    if len(namesakes) == 1:
        return Link(namesakes[0])
    around = set(filter(_is_telling, search_terms(context))) - set(search_terms(text))
    ranks = [
        (
            len(around.intersection([*entry.terms, *search_terms(entry.title)])),
            text in entry.spellings,
            name_key(entry.title) == name_key(text),
        )
        for entry in namesakes
    ]
    best = max(ranks)
    return Link(namesakes[ranks.index(best)]) if ranks.count(best) == 1 else None


def _is_telling(term: str) -> bool:
    """Short words and single Chinese characters are in every text."""
    return len(term) > (3 if term.isascii() else 1)


def _markers(name: str) -> set[str]:
    return set(_MARKERS.findall(_NOT_A_BREAK.sub("", fold(name))))
