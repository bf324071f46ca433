"""Records whose text is under a name that the user gives: a table's column, or a JSON key."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from relook.corpus.unlabelled import Input
from relook.errors import RelookError, warn
from relook.json_lines import holds_json, json_values, parse_json
from relook.lines import (
    MAX_LINE_CHARACTERS,
    STANDARD_INPUT,
    check_decoded,
    line_error,
    open_text,
)
from relook.sheets import holds_sheets, read_sheets

# A row's number and its cells, or why it has none.
Row = tuple[int, list[str] | RelookError]
Placed = tuple[str, Input]

_SEPARATORS = ",\t;|"
_ROWS_FOR_A_HEADER = 20
# Prediction writes these, so a column of such a name is kept as input_NAME.
_RESERVED = ("text", "entities", "relations", "fallback", "explanations")


def keyed_records(file: Path, key: str, encoding: str, option: str) -> Iterator[Placed]:
    """Each record's place, and the record with its text under `text`."""
    if holds_sheets(file):
        yield from _sheet_records(file, key)
        return
    name = Path("standard input") if file == STANDARD_INPUT else file
    with open_text(file, encoding, option, newline="") as opened:
        lines = _decoded(iter(lambda: opened.readline(MAX_LINE_CHARACTERS), ""), name, encoding)
        opening = list(islice(lines, _ROWS_FOR_A_HEADER))
        if holds_json(list(enumerate(opening, 1)), name):
            whole = "".join(opening).lstrip().startswith("[")
            yield from _json_records(enumerate(chain(opening, lines), 1), whole, name, key)
            return
        separator = max(_SEPARATORS, key=lambda one: _header_width(opening, one, name, key))
        rows = _delimited(chain(opening, lines), separator, name)
        yield from _table_records(rows, _header(rows, str(name), key), f"{name}, line", separator)


def _decoded(lines: Iterable[str], name: Path, encoding: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        check_decoded(line, name, number, encoding, "--encoding")
        yield line.removeprefix("\ufeff") if number == 1 else line


def _sheet_records(file: Path, key: str) -> Iterator[Placed]:
    lacking, found = [], False
    for sheet in read_sheets(file):
        name = f"{file}, sheet {sheet.name!r}" if sheet.name else str(file)
        if (first := next(sheet.rows, None)) is None:
            continue
        rows = chain([first], sheet.rows)
        try:
            header = _header(rows, name, key)
        except RelookError as error:
            lacking.append((name, error))
            continue
        found = True
        for place, record in _table_records(rows, header, f"{name}, row"):
            own = {"sheet": sheet.name} if sheet.name else {}
            yield place, own | record if isinstance(record, dict) else record
    if not found:
        raise lacking[0][1] if lacking else RelookError(f"{file}: it is empty. Check the path.")
    for name, _ in lacking:
        warn(f"{name} has no column {key!r}, and was not read.")


def _json_records(
    lines: Iterable[tuple[int, str]], whole: bool, name: Path, key: str
) -> Iterator[Placed]:
    each_line = ((f"{name}, line {number}", line) for number, line in lines if line.strip())
    for place, written in json_values(lines, name) if whole else each_line:
        try:
            record = written if whole else parse_json(written, place)
            if not isinstance(record, dict) or not isinstance(record.get(key), str):
                raise RelookError(f'{place}: the record has no "{key}" that is a string. Add one.')
            yield place, {_kept_as(other, key): value for other, value in record.items()}
        except RelookError as error:
            yield place, error


def _delimited(lines: Iterable[str], separator: str, name: Path) -> Iterator[Row]:
    """Cells are exactly as written, since offsets count their characters."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader, number = csv.reader(noted(), delimiter=separator, strict=True), 1
    while True:
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            if separator == "\t":  # Most programs write these with no quoting at all.
                yield from enumerate((line.rstrip("\r\n").split("\t") for line in taken), number)
            else:
                lost = f", up to line {number + len(taken) - 1}" if taken[1:] else ""
                remedy = 'Quote the whole cell, and write " inside it as "".'
                yield number, line_error(name, number, f"not valid CSV{lost}. {remedy}")
        number += len(taken)
        taken.clear()


def _header_width(opening: list[str], separator: str, name: Path, key: str) -> int:
    with suppress(RelookError):
        return len(_header(_delimited(opening, separator, name), "", key))
    return 0


def _header(rows: Iterator[Row], name: str, key: str) -> list[str]:
    """Takes rows up to the one that holds the key. Narrower ones above it are a title."""
    widest: list[str] = []
    for _, cells in islice(rows, _ROWS_FOR_A_HEADER):
        headings = [cell.strip() for cell in cells] if isinstance(cells, list) else []
        alike = [heading for heading in headings if heading.casefold() == key.strip().casefold()]
        if alike and _filled(widest) < max(_filled(headings), 2):
            names: list[str] = []
            for column, heading in enumerate(headings, 1):
                kept = _kept_as(heading, key if key in alike else alike[0])
                names.append(f"{heading} ({column})" if kept and kept in names else kept)
            return names
        widest = max(widest, headings, key=_filled)
    if not (columns := ", ".join(filter(None, widest))[:300]):
        raise RelookError(f"{name}: it is empty, or has no header. Check the file.")
    raise RelookError(f"{name}: no column is named {key!r}. Give --text-key one of: {columns}.")


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _kept_as(heading: str, key: str) -> str:
    return "text" if heading == key else f"input_{heading}" if heading in _RESERVED else heading


def _table_records(
    rows: Iterable[Row], names: list[str], where: str, separator: str = ""
) -> Iterator[Placed]:
    for number, cells in rows:
        place = f"{where} {number}"
        if isinstance(cells, RelookError):
            yield place, cells
        elif not any(map(str.strip, cells)):
            continue
        elif len(names) == 1:  # With one column, nothing needed quoting.
            yield place, {"text": separator.join(cells)}
        elif any(cell.strip() for cell in cells[len(names) :]):
            problem = f"{len(cells)} cells under {len(names)} headings"
            yield place, RelookError(f"{place}: {problem}. Quote cells that hold {separator!r}.")
        else:
            record: dict[str, Any] = {name: "" for name in names if name}
            for column, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
                if name or cell:
                    record[name or f"column {column}"] = cell
            yield place, record
