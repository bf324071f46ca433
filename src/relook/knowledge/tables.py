"""Rows of delimited text: comma, semicolon, tab, bar or NLPCC's three bars."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from relook.lines import line_error

SEPARATORS = ("\t", "|||", ",", ";", "|")
MAX_FIELD_CHARACTERS = 1_000_000
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_OPENS_CELL = re.compile(r'\t"(?:[^"\t]|"")*+\Z')
_CLOSES_CELL = re.compile(r'(?:[^"\t]|"")*+"(\t|\Z)')
_MAX_LINES_A_CELL = 1000

Row = tuple[int, list[str]]


def read_rows(lines: Iterable[tuple[int, str]], separator: str, path: Path) -> Iterator[Row]:
    """Rows that hold anything, each with its first line's number and its trimmed cells."""
    if separator in ("\t", "|||"):
        rows: Iterator[Row] = ((n, _literal(line, separator)) for n, line in _rejoined(lines))
    else:
        rows = _quoted_rows(iter(lines), separator, path)
    for number, raw_cells in rows:
        cells = [cell.strip() for cell in raw_cells]
        if any(cells):
            yield number, cells


def filled_width(cells: list[str]) -> int:
    """Spreadsheets pad rows with empty cells."""
    return max((column for column, cell in enumerate(cells, 1) if cell), default=0)


def _rejoined(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Spreadsheets quote a cell with line breaks. A quote still open at the next tab is text."""
    held: list[tuple[int, str]] = []
    for number, line in lines:
        if held and _CLOSES_CELL.match(line):
            number, line, held = held[0][0], "\n".join([*(text for _, text in held), line]), []
        elif held and "\t" not in line and len(held) < _MAX_LINES_A_CELL:
            held.append((number, line))
            continue
        yield from held
        held = [(number, line)] if _OPENS_CELL.search(line) else []
        if not held:
            yield number, line
    yield from held


def _literal(line: str, separator: str) -> list[str]:
    """Quotes are text here, unless they show that a spreadsheet added them."""
    cells = line.split(separator)
    if '"' not in line:
        return cells
    all_quoted = all(_QUOTED.fullmatch(cell) for cell in cells if cell)
    return [
        cell[1:-1].replace('""', '"')
        if _QUOTED.fullmatch(cell) and (all_quoted or re.search('[",;\n]', cell[1:-1]))
        else cell
        for cell in cells
    ]


def _quoted_rows(lines: Iterator[tuple[int, str]], separator: str, path: Path) -> Iterator[Row]:
    first = next(lines, None)
    if first is None:
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    texts = (line + "\n" for _, line in chain([first], lines))
    reader = csv.reader(texts, delimiter=separator, strict=True, skipinitialspace=True)
    number = first[0]
    try:
        for cells in reader:
            yield number, cells
            number = first[0] + reader.line_num
    except csv.Error as error:
        if first[0] + reader.line_num - 1 > number or "end of data" in str(error):
            problem = "a quoted field opens here and is never closed. Add the closing quote."
        else:
            problem = (
                f'not valid CSV ({error}). Quote the whole field, and write " inside it as "".'
            )
        raise line_error(path, number, problem) from error
