"""Facts gathered into one document a subject."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from relook.errors import RelookError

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
}
_TYPE_PREDICATES = {"type", "instance of", "is a", "tag", "baidutag", "标签", "类型"}
_SUMMARY_PREDICATES = {"description", "abstract", "baiducard", "描述"}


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

    @property
    def text(self) -> str:
        """All the facts. Types and descriptions lead, as a second look reads only the start."""
        values: dict[str, list[str]] = {}
        for predicate, value in self.facts:
            values.setdefault(predicate, []).append(value)
        ordered = sorted(values, key=_reading_order)
        return "; ".join(f"{predicate} {', '.join(values[predicate])}" for predicate in ordered)


def gather(statements: Iterable[Statement]) -> Iterator[Entry]:
    """Subjects and their distinct facts, in order of first appearance.

    A subject's rows may lie far apart in a file larger than memory, so SQLite sorts them on disk.
    """
    with _scratch_database() as database:
        database.execute("CREATE TABLE runs (title TEXT, facts TEXT)")
        database.executemany(
            "INSERT INTO runs VALUES (?, ?)",
            (
                (
                    title,
                    json.dumps([fact for _, facts in run for fact in facts], ensure_ascii=False),
                )
                for title, run in groupby(statements, itemgetter(0))
            ),
        )
        rows = database.execute(
            "SELECT title, facts FROM runs ORDER BY min(rowid) OVER (PARTITION BY title), rowid"
        )
        for title, runs in groupby(rows, itemgetter(0)):
            facts = (tuple(fact) for _, run in runs for fact in json.loads(run))
            yield Entry(title, list(dict.fromkeys(facts)))


@contextmanager
def _scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise RelookError(
            f"the knowledge cannot be sorted on disk ({error}). Set TMPDIR to a folder with room."
        ) from error


def _reading_order(predicate: str) -> tuple[bool, bool]:
    name = predicate.casefold()
    return name not in _TYPE_PREDICATES, name not in _SUMMARY_PREDICATES
