"""The name table: every title and alias of the knowledge, with a short record of each entry."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import compress, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from relook.arrays import Flags
from relook.errors import RelookError, warn
from relook.io import read_json, write_json
from relook.knowledge.entries import Entry
from relook.knowledge.names.keys import Hashes, Keys
from relook.knowledge.names.matcher import (
    NO_NAME,
    Matcher,
    add_beginnings,
    empty_filter,
    shrunk_filter,
)
from relook.knowledge.names.nearest import LinkIndex, LinkIndexWriter
from relook.knowledge.names.storage import DAMAGE, OpenArray, OpenFile, damaged, mapped
from relook.knowledge.terms import search_terms

NAMES_FORMAT = 1
UNTYPED = "Entity"  # The type of an entry that has none.
_MANIFEST, _ENTRIES = "names.json", "entries.jsonl"
_TERMS, _TERM_CHARACTERS = 32, 300
_CHUNK = 10_000
# For each hash: where its entry's record lies, and which of that entry's names it is.
_ROW = np.dtype([("at", "<u8"), ("size", "<u4"), ("spelling", "<u4")])
_SENSE = regex.compile(r"(?<=\S)\s*\[[^\[\]]*\]$")
_BRACKETS = regex.compile(r"(?<=\S)(\s+|(?<=\p{Han}))[(（][^()（）]*[)）]$")


class NameEntry(NamedTuple):
    """`spellings` are how the entry writes the name that it was found by."""

    title: str
    id: str | None
    types: list[str]
    terms: list[str]
    spellings: list[str]


class NameTableWriter:
    """Memory grows by a few dozen bytes a name. The records go straight to disk."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MANIFEST).unlink(missing_ok=True)
        self._folder, self._entries, self._size = folder, (folder / _ENTRIES).open("wb"), 0
        self._beginnings = empty_filter()
        self._links: LinkIndexWriter | None = None
        self._waiting: list[tuple[str, str | None, tuple[int, int, int]]] = []
        self._hashes: list[Hashes] = []
        self._rows: list[NDArray[Any]] = []
        self._has_id: list[Flags] = []

    def add(self, entry: Entry) -> None:
        aliases = entry.aliases
        names = list(dict.fromkeys([*_titles(entry.title), *aliases]))
        record = [entry.title, entry.id, entry.types, _terms(entry, set(aliases)), names]
        at, size = self._size, self._entries.write(to_json(record) + b"\n")
        self._waiting += [(name, entry.id, (at, size, n)) for n, name in enumerate(names)]
        self._size += size
        if len(self._waiting) >= _CHUNK:
            self._hash_waiting()

    def close(self) -> None:
        self._hash_waiting()
        self._entries.close()
        hashes = _joined(self._hashes)
        order = np.argsort(hashes, kind="stable")
        np.save(self._folder / "hashes.npy", hashes[order])
        np.save(self._folder / "rows.npy", _joined(self._rows)[order])
        np.save(self._folder / "beginnings.npy", shrunk_filter(self._beginnings, len(order)))
        if self._links:
            row = np.empty(len(order), np.uint32)
            row[order] = np.arange(len(order), dtype=np.uint32)
            self._links.close(row[_joined(self._has_id)])
        manifest = {"entries_bytes": self._size, "has_ids": bool(self._links)}
        write_json(self._folder / _MANIFEST, {"format_version": NAMES_FORMAT, **manifest})

    def _hash_waiting(self) -> None:
        keys = Keys([name for name, _, _ in self._waiting])
        add_beginnings(self._beginnings, keys)
        is_name = np.diff(keys.offset) > 0
        kept, self._waiting = list(compress(self._waiting, is_name)), []
        self._hashes.append(keys.whole()[is_name])
        self._rows.append(np.array([row for _, _, row in kept], _ROW))
        self._has_id.append(np.array([bool(id) for _, id, _ in kept], bool))
        if ids := [id for _, id, _ in kept if id]:
            self._links = self._links or LinkIndexWriter(self._folder)
            self._links.add([name for name, id, _ in kept if id], ids)


class NameTable(Matcher):
    """Hashes are memory-mapped. Records are read one by one, so that they take no memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            manifest = read_json(folder / _MANIFEST)
            if manifest["format_version"] != NAMES_FORMAT:
                raise RelookError(
                    f"{folder}: the name table has format {manifest['format_version']}, and this "
                    f"Relook reads {NAMES_FORMAT}. Upgrade Relook."
                )
            self._entries = OpenFile(folder / _ENTRIES, manifest["entries_bytes"])
            self._links = LinkIndex(folder) if manifest["has_ids"] else None
        except DAMAGE as error:
            raise damaged(folder / _MANIFEST, error) from error
        hashes = mapped(folder / "hashes.npy", "<u8")
        super().__init__(hashes, mapped(folder / "beginnings.npy", "u1"))
        self._rows = OpenArray(folder / "rows.npy", _ROW, len(hashes))

    @property
    def has_ids(self) -> bool:
        return self._links is not None

    def entries(self, name: int) -> list[NameEntry]:
        """Each entry that has that name, in the knowledge's order."""
        hashes, end = self._hashes, int(name) + 1
        while end < len(hashes) and hashes[end] == hashes[name]:
            end += 1
        return self._read(int(name), end)

    def named(self, strings: Sequence[str]) -> list[list[NameEntry]]:
        """The entries whose name each string is."""
        names = self.find(strings).tolist()
        return [[] if name == NO_NAME else self.entries(name) for name in names]

    def types(self) -> Iterator[str]:
        """Those of every entry, with repeats."""
        with self._entries.path.open("rb") as records:
            for record in records:
                yield from from_json(record, cache_strings=False)[2] or [UNTYPED]

    def sample_titles(self, count: int = 3) -> list[str]:
        return list(dict.fromkeys(e.title for e in self._read(0, min(count, len(self._hashes)))))

    def with_id(self, id: str) -> list[NameEntry]:
        """Usually one, but each of the user's tables may number its rows from 1."""
        rows = self._links.maybe_with_id(id) if self._links else []
        one_each = {self._rows.part(row, row + 1)["at"].tobytes(): row for row in rows}.values()
        return [entry for row in one_each for entry in self._read(row, row + 1) if entry.id == id]

    def near(self, name: str) -> list[NameEntry]:
        """Entries with an id whose name is likely to be close to `name`."""
        rows = self._links.near(name) if self._links else []
        return [entry for row in rows for entry in self._read(row, row + 1)]

    def _read(self, start: int, end: int) -> list[NameEntry]:
        found = []
        for place, rows in groupby(self._rows.part(start, end).tolist(), itemgetter(0, 1)):
            try:
                title, id, types, terms, names = from_json(self._entries.read(*place))
                spellings = [names[spelling] for _, _, spelling in rows]
            except DAMAGE as error:
                raise damaged(self._entries.path, error) from error
            found.append(NameEntry(title, id, types, terms.split(), spellings))
        return found


def holds_ids(folder: Path) -> bool:
    """Released indices and models have no table."""
    return folder.is_dir() and NameTable(folder).has_ids


def warn_of_missing_types(table: NameTable, told: Iterable[str]) -> None:
    """No error, since knowledge that is swapped in later may have them."""
    missing, found = {kind.casefold(): kind for kind in told}, dict[str, None]()
    for kind in table.types():
        if not missing:
            return
        missing.pop(kind.casefold(), None)
        found[kind] = None
    for kind in missing.values():
        some = ", ".join(get_close_matches(kind, found, n=10, cutoff=0)) or "none"
        warn(
            f"no entry has the type {kind!r}, so its label is not used. The types include: {some}."
        )


def _titles(title: str) -> tuple[str, str]:
    """Round brackets may hold a sense, as in "Ashvale (band)", or be part of the name."""
    title = _SENSE.sub("", title) if title.endswith("]") else title
    return title, _BRACKETS.sub("", title) if title.endswith((")", "）")) else title


def _terms(entry: Entry, aliases: set[str]) -> str:
    if aliases:
        entry = Entry(entry.title, [fact for fact in entry.facts if fact[1] not in aliases])
    terms = search_terms(entry.text[:_TERM_CHARACTERS]) if entry.facts else []
    return " ".join(list(dict.fromkeys(terms))[:_TERMS])


def _joined(chunks: list[NDArray[Any]]) -> NDArray[Any]:
    """Frees the chunks."""
    whole = np.concatenate(chunks)
    chunks.clear()
    return whole
