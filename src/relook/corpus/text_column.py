"""Records whose text is under a name that the user gives: a table's column, or a JSON key."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from relook.corpus.unlabelled import Input, as_input, kept_as, line_inputs
from relook.errors import RelookError, warn
from relook.json_lines import holds_json, json_values
from relook.lines import Line, TextFile, csv_rows, line_error, without_ends
from relook.sheets import holds_sheets, read_sheets

# A row's number and its cells, or why it has none.
ExactRow = tuple[int, list[str] | RelookError]

SEPARATORS = ",\t;|"
_ROWS_FOR_A_HEADER = 20


def read_text_column(file: TextFile, key: str, limit: int) -> Iterator[Input]:
    """Each record, with its text under `text`."""
    if holds_sheets(file.path):
        yield from _sheet_records(file.path, key, limit)
        return
    name, rest = str(file), file.lines()
    opening = list(islice(rest, _ROWS_FOR_A_HEADER))
    lines = chain(opening, rest)
    if not holds_json(opening, Path(name)):
        separator = max(SEPARATORS, key=lambda one: _header_width(opening, one, key))
        rows = exact_rows(lines, separator, name)
        yield from _table_records(rows, _header(rows, name, key), f"{name}, line", limit, separator)
    elif "".join(line for _, line in opening).lstrip().startswith("["):
        yield from (as_input(value, place, limit, key) for place, value in json_values(lines, name))
    else:
        yield from line_inputs(lines, file, limit, is_json=True, key=key)


def exact_rows(lines: Iterable[Line], separator: str, name: str) -> Iterator[ExactRow]:
    """Cells are exactly as written, since offsets count their characters."""
    for taken, cells in csv_rows(lines, delimiter=separator, strict=True):
        number = taken[0][0]
        if cells is not None:
            yield number, cells
        elif separator == "\t":  # Most programs write these with no quoting at all.
            yield from ((n, line.split("\t")) for n, line in without_ends(taken))
        else:
            lost = f", up to line {taken[-1][0]}" if taken[1:] else ""
            remedy = 'Quote the whole cell, and write " inside it as "".'
            yield number, line_error(name, number, f"not valid CSV{lost}. {remedy}")


def _sheet_records(file: Path, key: str, limit: int) -> Iterator[Input]:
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
        for record in _table_records(rows, header, f"{name}, row", limit):
            own = {"sheet": sheet.name} if sheet.name else {}
            yield own | record if isinstance(record, dict) else record
    if not found:
        raise lacking[0][1] if lacking else RelookError(f"{file}: it is empty. Check the path.")
    for name, _ in lacking:
        warn(f"{name} has no column {key!r}, and was not read.")


def _header_width(opening: list[Line], separator: str, key: str) -> int:
    with suppress(RelookError):
        return len(_header(exact_rows(opening, separator, ""), "", key))
    return 0


def _header(rows: Iterator[ExactRow], name: str, key: str) -> list[str]:
    """Takes rows up to the one that holds the key. Narrower ones above it are a title."""
    widest: list[str] = []
    for _, cells in islice(rows, _ROWS_FOR_A_HEADER):
        headings = [cell.strip() for cell in cells] if isinstance(cells, list) else []
        alike = [heading for heading in headings if heading.casefold() == key.strip().casefold()]
        if alike and _filled(widest) < max(_filled(headings), 2):
            names: list[str] = []
            for column, heading in enumerate(headings, 1):
                kept = kept_as(heading, key if key in alike else alike[0])
                names.append(f"{heading} ({column})" if kept and kept in names else kept)
            return names
        widest = max(widest, headings, key=_filled)
    if not (columns := ", ".join(filter(None, widest))[:300]):
        raise RelookError(f"{name}: it is empty, or has no header. Check the file.")
    raise RelookError(f"{name}: no column is named {key!r}. Give --text-key one of: {columns}.")


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _table_records(
    rows: Iterable[ExactRow], names: list[str], where: str, limit: int, separator: str = ""
) -> Iterator[Input]:
    for number, cells in rows:
        place = f"{where} {number}"
        if isinstance(cells, RelookError):
            yield cells
        elif not any(map(str.strip, cells)):
            continue
        elif len(names) == 1:  # With one column, nothing needed quoting.
            yield as_input(separator.join(cells), place, limit)
        elif any(cell.strip() for cell in cells[len(names) :]):
            problem = f"{len(cells)} cells under {len(names)} headings"
            yield RelookError(f"{place}: {problem}. Quote cells that hold {separator!r}.")
        else:
            record: dict[str, Any] = {name: "" for name in names if name}
            for column, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
                if name or cell:
                    record[name or f"column {column}"] = cell
            yield as_input(record, place, limit)
