"""Knowledge in JSON: an object an entry, whose keys are read as a table's headings are."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from relook.errors import RelookError, warn
from relook.json_lines import Placed, as_shape, looks_like_json_object, parse_json
from relook.knowledge.entries import Entry, Fact, check_title
from relook.knowledge.readers import vocabulary
from relook.knowledge.readers.columns import (
    Column,
    chosen_roles,
    entry_id,
    find_columns,
    find_name,
    storable,
)
from relook.knowledge.readers.tables.cells import Line
from relook.knowledge.readers.tables.layout import TRIPLE
from relook.settings import ColumnSettings
from relook.sheets import cell_text

_LEADING = {"text": 0, "aliases": 1, "facts": 2}
_SINGLE, _NESTED = {"name", "id", *TRIPLE}, (list, dict)
_CORPUS_KEYS = {"entities", "spans", "tokens", "annotations"}


class _Facts(BaseModel):
    facts: list[Fact]


def is_json_list(sample: list[Line]) -> bool:
    """A list of names or of rows. `[Term]` and `[REC] 2` are text."""
    return "".join("".join(line[:50] for _, line in sample[:5]).split()).startswith(('["', '[["'))


def read_json(sample: list[Line], lines: Iterable[Line], path: Path) -> Iterator[Placed]:
    """The values of JSON lines, one at a time, or the members of one value that fills the file."""
    filled = [line for _, line in sample if line.strip()]
    is_lines = looks_like_json_object(filled[0]) and filled[0].rstrip().endswith("}")
    if len(filled) > 1 and not is_lines:
        with suppress(ValueError, RecursionError):
            is_lines = bool(json.loads(filled[0]))
    if is_lines and len(filled) > 1:
        places = ((f"{path}, line {number}", line) for number, line in lines if line.strip())
        return ((place, parse_json(line, place)) for place, line in places)
    first = f"{path}, line {sample[0][0]}"
    text = "\n".join(line for _, line in lines)
    whole = (
        parse_json(text, first)
        if len(filled) == 1
        else parse_json("\n" * (sample[0][0] - 1) + text, str(path))
    )
    members = _members(whole)
    if members is None:
        return iter([(first, whole)])
    return ((f"{path}, record {number}", member) for number, member in enumerate(members, 1))


def _members(whole: Any) -> list[Any] | None:
    """Of a list, or of an object that only holds records: by id, by name, by type, or in a list."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else None
    if whole and all(isinstance(value, dict) for value in whole.values()):
        return [
            {"name" if vocabulary.name_column([*value]) is None else "id": key, **value}
            for key, value in whole.items()
        ]
    lists = {key: value for key, value in whole.items() if isinstance(value, list)}
    nested = [value for value in lists.values() if value and isinstance(value[0], dict)]
    if len(nested) == len(lists) == 1 and vocabulary.name_column([*whole.keys() - lists]) is None:
        return None if "pattern" in whole else nested[0]
    if lists and len(lists) == len(whole) and not nested:
        if any(vocabulary.is_kind(key) for key in lists):
            return [{"name": name, "type": key} for key, names in lists.items() for name in names]
        if len(lists) == 1 and vocabulary.role(*lists) == "name":
            return next(iter(lists.values()))
    return None


class Records:
    """Reads objects as entries. Objects with the same keys share their columns."""

    def __init__(self, settings: ColumnSettings) -> None:
        self._settings = settings
        self._columns: dict[tuple[str, ...], list[Column]] = {}

    def entries(self, values: Iterable[Placed], path: Path) -> Iterator[Entry]:
        left_out: set[str] = set()
        for place, record in values:
            yield self._entry(
                {"name": record} if isinstance(record, str) else record, place, left_out
            )
        if left_out:
            warn(f"{path}: keys left out: {', '.join(sorted(left_out)[:10])}.")

    def columns(self, record: Any, place: str) -> list[Column]:
        if not isinstance(record, dict):
            raise RelookError(
                f"{place}: {cell_text(record)[:60]!r} is no name or object. Correct it."
            )
        keys = tuple(record)
        if keys not in self._columns:
            if len(self._columns) > 1000:
                self._columns.clear()
            self._columns[keys] = self._find(list(keys), place)
        return self._columns[keys]

    def _find(self, keys: list[str], place: str) -> list[Column]:
        given = chosen_roles(keys, self._settings, by_number=False)  # Keys have no order.
        if "name" not in given.values() and "title" in keys:
            given.setdefault(keys.index("title"), "name")
        elif triple := vocabulary.triple_columns(keys):
            roles = dict(zip(triple, TRIPLE, strict=True))
            return [Column(key, roles.get(n, "left out")) for n, key in enumerate(keys)]
        name = find_name(keys, given)
        found = f"{place}: no `title` or `name` among the keys ({', '.join(keys[:10])})."
        if name is None or (name not in given and keys[name].casefold() != "name"):
            if "pattern" in keys:
                raise RelookError(f"{found} List spaCy's EntityRuler patterns in rules.files.")
            if name is None or not _CORPUS_KEYS.isdisjoint(keys):
                raise RelookError(f"{found} Add one, or set knowledge.columns.name.")
        columns = [
            Column(c.heading, "left out") if c.heading == "url" and c.role == "fact" else c
            for c in find_columns(keys, name, given, [])
        ]
        return sorted(columns, key=lambda c: _LEADING.get(c.heading, 3) if "title" in keys else 0)

    def _entry(self, record: Any, place: str, left_out: set[str]) -> Entry:
        parts: dict[str, str] = {}
        facts: list[Fact] = []
        for column in self.columns(record, place):
            value = record[column.heading]
            if column.role in _SINGLE:
                if isinstance(value, _NESTED):
                    raise RelookError(f"{place}: {column.heading} is not one value. Make it text.")
                parts[column.role] = storable(cell_text(value))
            elif column.role == "ignored":
                continue
            elif column.heading == "facts" and column.role == "fact":
                facts += as_shape(_Facts, record, place).facts
            elif column.role == "left out" or isinstance(value, dict):
                left_out.add(column.heading)
            elif isinstance(value, list):
                simple = [cell_text(one) for one in value if not isinstance(one, _NESTED)]
                if len(simple) < len(value):
                    left_out.add(column.heading)
                facts += column.facts(simple)
            else:
                facts += column.facts(cell_text(value))
        if parts.get("predicate"):
            facts.append((parts["predicate"], parts["object"]))
        title = parts.get("name") or parts.get("subject")
        if not title:
            raise RelookError(f"{place}: the name is empty. Add it, or take the record out.")
        kept = [(storable(key), storable(value)) for key, value in facts if value.strip()]
        return Entry(check_title(title, place), kept, entry_id(parts.get("id", "")))
