"""Entries, and how the rows that speak of one are gathered."""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

from relook.errors import RelookError

MAX_TITLE_CHARACTERS = 1_000

Fact = tuple[str, str]
# A title with what one row of a file says of it. A bare name has no facts.
Statement = tuple[str, list[Fact]]

_ALIAS_PREDICATES = {
    "alias",
    "aliases",
    "also known as",
    "别名",
    "别称",
    "又名",
    "简称",
    "全称",
    "中文名",
    "synonym",
    "synonyms",
    "同义词",
}
_TYPE_PREDICATES = {"type", "instance of", "is a", "tag", "baidutag", "标签", "类型"}
_SUMMARY_PREDICATES = {"description", "abstract", "baiducard", "描述"}

# The first row of each row's entry. Only rows that repeat a title or an id need the slow windows.
# Every table numbers its own rows from 1, so a plain number joins rows within its `scope` only, or
# rows that also share their title.
_FIRST_ROWS = """
CREATE TABLE repeated AS SELECT rowid AS run, title, id, scope FROM runs
    WHERE title IN (SELECT title FROM runs GROUP BY title HAVING count(*) > 1)
    OR id IN (SELECT id FROM runs GROUP BY id HAVING count(id) > 1);
CREATE TABLE identified (run INTEGER PRIMARY KEY, title TEXT, entry INTEGER);
INSERT INTO identified SELECT run, title, min(first) OVER (PARTITION BY id, scope) FROM (
    SELECT run, title, id, scope, min(run) OVER (PARTITION BY title, id) AS first
    FROM repeated WHERE id NOT NULL
);
CREATE TABLE sole (title TEXT PRIMARY KEY, entry INTEGER);
INSERT INTO sole
    SELECT title, min(entry) FROM identified GROUP BY title HAVING min(entry) = max(entry);
CREATE TABLE firsts (run INTEGER PRIMARY KEY, first INTEGER);
INSERT INTO firsts
    SELECT run, min(run) OVER (PARTITION BY coalesce(identified.entry, sole.entry, repeated.title))
    FROM repeated LEFT JOIN identified USING (run) LEFT JOIN sole ON sole.title = repeated.title
    ORDER BY run;
"""
_IN_ORDER = """
SELECT coalesce(first, runs.rowid), title, id, facts
FROM runs LEFT JOIN firsts ON run = runs.rowid ORDER BY 1, runs.rowid
"""


@dataclass(frozen=True)
class Entry:
    title: str
    facts: list[Fact]
    id: str | None = None

    @property
    def types(self) -> list[str]:
        return [value for key, value in self.facts if key.casefold() in _TYPE_PREDICATES]

    @property
    def aliases(self) -> list[str]:
        return [value for key, value in self.facts if key.casefold() in _ALIAS_PREDICATES]

    @cached_property
    def text(self) -> str:
        """All the facts. Types and descriptions lead, as a second look reads only the start."""
        values: dict[str, list[str]] = {}
        for predicate, value in self.facts:
            values.setdefault(predicate, []).append(value)
        ordered = sorted(values, key=_reading_order)
        return "; ".join(f"{predicate} {', '.join(values[predicate])}" for predicate in ordered)

    def to_dict(self) -> dict[str, Any]:
        return {"title": self.title, **({"id": self.id} if self.id else {}), "facts": self.facts}


def check_title(title: str, place: str) -> str:
    if len(title) > MAX_TITLE_CHARACTERS:
        problem = f"the name has over {MAX_TITLE_CHARACTERS:,} characters. Shorten it."
        raise RelookError(f"{place}: {problem}")
    return title


def gather(tables: Iterable[Iterable[Entry]]) -> Iterator[Entry]:
    """The tables' rows as whole entries with distinct facts, in order of first appearance.

    Rows that share an id merge. A row with no id joins the one entry of its title, if there is
    only one. An entry's rows may lie far apart in a file larger than memory, so SQLite sorts them.
    """
    with _scratch_database() as database:
        database.execute("CREATE TABLE runs (title TEXT, id TEXT, scope INTEGER, facts BLOB)")
        database.executemany(
            "INSERT INTO runs VALUES (?, ?, ?, ?)",
            (
                (
                    title,
                    key,
                    number if key and key.isdigit() else None,
                    marshal.dumps([fact for row in run for fact in row.facts]),
                )
                for number, rows in enumerate(tables)
                for (title, key), run in groupby(rows, attrgetter("title", "id"))
            ),
        )
        database.executescript(_FIRST_ROWS)
        for _, runs in groupby(database.execute(_IN_ORDER), itemgetter(0)):
            yield _merged(list(runs))


def _merged(runs: list[tuple[int, str, str | None, bytes]]) -> Entry:
    """The first title that has the id stays, and the others become aliases."""
    _, title, key, _ = next((run for run in runs if run[2]), runs[0])
    facts: list[Fact] = []
    for _, other, _, written in runs:
        facts += [("alias", other)] * (other != title)
        facts += marshal.loads(written)
    return Entry(title, list(dict.fromkeys(facts)), key)


@contextmanager
def _scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise RelookError(
            f"the knowledge cannot be sorted on disk ({error}). Set TMPDIR to a folder with room."
        ) from error


@lru_cache(maxsize=4096)
def _reading_order(predicate: str) -> tuple[bool, bool]:
    name = predicate.casefold()
    return name not in _TYPE_PREDICATES, name not in _SUMMARY_PREDICATES
