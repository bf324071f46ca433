"""The name table: every title and alias of the knowledge, with a short record of each entry."""

import json
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from relook.errors import RelookError
from relook.io import read_json, to_json, write_json
from relook.knowledge.entries import Entry
from relook.knowledge.matching import Matcher, Matches, add_beginnings, empty_filter, shrunk_filter
from relook.knowledge.name_keys import Hashes, Keys
from relook.knowledge.terms import search_terms

__all__ = ["Matches", "NameEntry", "NameTable", "NameTableWriter"]

NAMES_FORMAT = 1
_MANIFEST, _ENTRIES = "names.json", "entries.jsonl"
_TERMS, _TERM_CHARACTERS = 32, 300
_CHUNK = 10_000
# For each hash: where its entry's record lies, and which of that entry's names it is.
_ROW = np.dtype([("at", "<u8"), ("size", "<u4"), ("spelling", "<u4")])
_SENSE = regex.compile(r"(?<=\S)\s*\[[^\[\]]*\]$")
_BRACKETS = regex.compile(r"(?<=\S)(\s+|(?<=\p{Han}))[(（][^()（）]*[)）]$")


@dataclass(frozen=True)
class NameEntry:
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
        self._waiting: list[tuple[str, tuple[int, int, int]]] = []
        self._hashes: list[Hashes] = []
        self._rows: list[NDArray[Any]] = []

    def add(self, entry: Entry) -> None:
        names = _names_of(entry)
        line = (to_json([entry.title, entry.id, entry.types, _terms(entry), names]) + "\n").encode()
        self._waiting += [(name, (self._size, len(line), n)) for n, name in enumerate(names)]
        self._size += self._entries.write(line)
        if len(self._waiting) >= _CHUNK:
            self._hash_waiting()

    def close(self) -> None:
        self._hash_waiting()
        self._entries.close()
        hashes, rows = _joined(self._hashes), _joined(self._rows)
        order = np.argsort(hashes, kind="stable")
        np.save(self._folder / "hashes.npy", hashes[order])
        np.save(self._folder / "rows.npy", rows[order])
        np.save(self._folder / "beginnings.npy", shrunk_filter(self._beginnings, len(order)))
        manifest = {"format_version": NAMES_FORMAT, "entries_bytes": self._size}
        write_json(self._folder / _MANIFEST, manifest)

    def _hash_waiting(self) -> None:
        keys = Keys([name for name, _ in self._waiting])
        add_beginnings(self._beginnings, keys)
        is_name = np.diff(keys.offset) > 0
        self._hashes.append(keys.whole()[is_name])
        self._rows.append(np.array([row for _, row in self._waiting], _ROW)[is_name])
        self._waiting = []


class NameTable(Matcher):
    """Hashes are memory-mapped. Records are read one by one, so that they take no memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with _reading(folder / _MANIFEST) as file:
            manifest = read_json(file)
            if manifest["format_version"] != NAMES_FORMAT:
                raise RelookError(
                    f"{file}: the name table has format {manifest['format_version']}, and this "
                    f"Relook reads {NAMES_FORMAT}. Upgrade Relook."
                )
            size = manifest["entries_bytes"]
        super().__init__(
            _mapped(folder / "hashes.npy", np.dtype("<u8")),
            _mapped(folder / "beginnings.npy", np.dtype("u1")),
        )
        rows = _mapped(folder / "rows.npy", _ROW)
        self._rows_start = (folder / "rows.npy").stat().st_size - rows.nbytes
        self._rows = _File(folder / "rows.npy", self._rows_start + len(self) * _ROW.itemsize)
        self._entries = _File(folder / _ENTRIES, size)

    def __len__(self) -> int:
        """How many titles and aliases it has."""
        return len(self._hashes)

    def entries(self, name: int) -> list[NameEntry]:
        """Each entry that has that name, in the knowledge's order."""
        end = name + 1
        while end < len(self) and self._hashes[end] == self._hashes[name]:
            end += 1
        size = _ROW.itemsize
        rows = self._rows.read(self._rows_start + int(name) * size, (end - name) * size)
        found = []
        for place, spelt in groupby(np.frombuffer(rows, _ROW).tolist(), itemgetter(0, 1)):
            with _reading(self._entries.path):
                title, id, types, terms, names = json.loads(self._entries.read(*place))
                found.append(
                    NameEntry(title, id, types, terms.split(), [names[r[2]] for r in spelt])
                )
        return found


class _File:
    """Stays the file that was opened if the folder is replaced. Safe for threads and forks."""

    def __init__(self, path: Path, size: int) -> None:
        self.path = path
        with _reading(path):
            self._descriptor = os.open(path, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)
            if os.fstat(self._descriptor).st_size != size:
                raise ValueError(f"it should have {size:,} bytes")

    def read(self, at: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, at)


def _names_of(entry: Entry) -> list[str]:
    """Round brackets may hold a sense, as in "Ashvale (band)", or be part of the name."""
    title = _SENSE.sub("", entry.title) if entry.title.endswith("]") else entry.title
    short = _BRACKETS.sub("", title) if title.endswith((")", "）")) else title
    return list(dict.fromkeys([title, short, *entry.aliases]))


def _terms(entry: Entry) -> str:
    aliases = set(entry.aliases)
    facts = [fact for fact in entry.facts if fact[1] not in aliases]
    terms = search_terms(Entry(entry.title, facts).text[:_TERM_CHARACTERS]) if facts else []
    return " ".join(list(dict.fromkeys(terms))[:_TERMS])


def _joined(chunks: list[NDArray[Any]]) -> NDArray[Any]:
    """Frees the chunks."""
    whole = np.concatenate(chunks)
    chunks.clear()
    return whole


def _mapped(file: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    with _reading(file):
        array = np.asarray(np.load(file, mmap_mode="r"))
        if array.dtype != dtype:
            raise ValueError("it holds another kind of array")
        return array


@contextmanager
def _reading(file: Path) -> Iterator[Path]:
    try:
        yield file
    except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition(". ")[0]
        raise RelookError(
            f"{file}: the name table is damaged ({cause}). Copy it again, or index the knowledge "
            "again."
        ) from error
