"""What each column under a header holds, and a row of such columns as an entry."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from relook.knowledge.readers import vocabulary
from relook.knowledge.readers.tables.header import Cells, column
from relook.settings import ColumnSettings

# As ids, these would merge every row that has one.
_NO_ID = {"", "-", "--", "—", "?", "-1", "n/a", "#n/a", "nan", "none", "null", "tbd", "无", "暂无"}
_OTHER_NAMES = {
    "english",
    "chinese",
    "common",
    "scientific",
    "trade",
    "英文",
    "中文",
    "外文",
    "通用",
}
_MARKS = re.compile(r"[;；、，｜\n]| / ")
# Not the commas of `1,2-dichloroethane`, `N,N-dimethyl` or `Brindle, Inc.`
_COMMAS = re.compile(r"(?!(?<=\d),\d|,[NOS]['-]),(?! *(?i:inc|ltd|llc|co|corp|plc|jr|sr)\b)")


@dataclass(frozen=True)
class Column:
    """`role` is name, id, type, alias, description, fact, list, or a part of a triple.

    A column with any other role is not read, and the role says why. With `commas`, they part the
    values of a cell.
    """

    heading: str
    role: str
    commas: bool = False

    def facts(self, cell: str | list[str]) -> list[tuple[str, str]]:
        if self.role not in ("fact", "type", "alias", "description"):
            return []
        predicate = self.heading if self.role == "fact" else self.role
        values = cell if isinstance(cell, list) else self._values(cell)
        return [(predicate, value) for value in map(str.strip, values) if value]

    def _values(self, cell: str) -> list[str]:
        if cell[:1] == "[" and (listed := _listed(cell)) is not None:
            return listed
        if self.role not in ("type", "alias"):
            return [cell]
        if "|" in cell:
            return re.split(r"[|\n]", cell)
        return (_COMMAS if self.commas and not _MARKS.search(cell) else _MARKS).split(cell)


def entry_id(cell: str) -> str | None:
    return None if cell.casefold() in _NO_ID else cell


def chosen(settings: ColumnSettings) -> list[tuple[str | int, str]]:
    """Each heading or number that the user gave, with its role."""
    aliases = settings.aliases if isinstance(settings.aliases, list) else [settings.aliases]
    given = [(settings.name, "name"), (settings.id, "id"), (settings.type, "type")]
    given += [(one, "alias") for one in aliases] + [(one, "ignored") for one in settings.ignore]
    return [(key, role) for key, role in given if key is not None]


def chosen_roles(header: Cells, settings: ColumnSettings, by_number: bool = True) -> dict[int, str]:
    """By column. The setting serves every file, so a heading that this one lacks is passed over."""
    return {
        number: role
        for key, role in chosen(settings)
        for number, heading in enumerate(header)
        if (by_number and key == number + 1)
        or (heading and vocabulary.plain(str(key)) == vocabulary.plain(heading))
    }


def find_name(header: Cells, given: dict[int, str]) -> int | None:
    free = ["" if number in given else heading for number, heading in enumerate(header)]
    return next((n for n, role in given.items() if role == "name"), vocabulary.name_column(free))


def find_columns(
    header: Cells, name: int, given: dict[int, str], below: Sequence[Cells]
) -> list[Column]:
    owner = vocabulary.plain(header[name]).removesuffix(" label")
    owner = vocabulary.compound(header[name])[0] or owner
    roles = [_role(heading, owner) for heading in header]
    roles[name] = "name"
    for settled in {"id", "type"} & {*given.values()}:
        roles = ["fact" if role == settled else role for role in roles]
    roles = [given.get(number, role) for number, role in enumerate(roles)]
    if "id" not in roles:
        first = next(n for n, role in enumerate(roles) if role not in ("row number", "no heading"))
        facts = (n for n, role in enumerate(roles) if role == "fact")
        codes = (n for n in facts if _is_code(header[n], leads=n == first))
        if (code := next((n for n in codes if _identifies(below, n, name)), None)) is not None:
            roles[code] = "id"
    names = column(below, name)
    columns = []
    for number, (heading, role) in enumerate(zip(header, roles, strict=True)):
        # Commas are text where another mark parts aliases, or where each alias has its own row.
        marked = any("|" in cell or _MARKS.search(cell) for cell in column(below, number))
        commas = role == "alias" and not marked and 2 * len(set(names)) > len(names)
        is_second_id = role == "id" and number > roles.index("id")
        columns.append(Column(heading, "fact" if is_second_id else role, commas))
    return columns


def _role(heading: str, owner: str) -> str:
    """`owner` is what the names are of: beside `Vessel name`, `Vessel id` is the id."""
    if not heading:
        return "no heading"
    whose, ending = vocabulary.compound(heading)
    found = ending if whose == owner else vocabulary.role(heading)
    if vocabulary.plain(heading) == owner and found is None:
        return "id"  # A Wikidata query's `port`, beside `portLabel`.
    if ending == "name" and whose in _OTHER_NAMES:
        return "alias"
    return "fact" if found in (None, "name") else str(found)


def _is_code(heading: str, *, leads: bool) -> bool:
    """`City id` may be another table's id, unless it leads the row."""
    (whose, ending), words = vocabulary.compound(heading), vocabulary.plain(heading)
    if leads:
        return ending == "id" or words in ("code", "key", "sku", "item", "代码")
    return ending == "id" and words.endswith("id") and not vocabulary.is_kind(whose)


def _identifies(below: Sequence[Cells], code: int, name: int) -> bool:
    pairs = {(row[code], row[name]) for row in below if len(row) > max(code, name) and row[code]}
    return len(pairs) == len(dict(pairs))


def _listed(cell: str) -> list[str] | None:
    """A list of strings as Parquet holds it, or as pandas writes it to a CSV."""
    if cell.startswith(('["', "['", "[]")) and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                values = parse(cell)
                if all(isinstance(value, str | None) for value in values):
                    return [storable(value) for value in values if value]
    return None


def storable(text: str) -> str:
    """JSON can spell half an emoji, which no index can hold."""
    return text.strip() if text.isascii() else text.strip().encode("utf-8", "replace").decode()
