"""A table's lines as rows of cells, and a cell as the list that it may hold."""

import ast
import csv
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from relook.corpus.tagging import shows_tag
from relook.errors import RelookError
from relook.lines import line_error
from relook.sheets import Row

SAMPLE_ROWS = 5000
_SPACES = re.compile(" +")
_QUOTED = re.compile(r'"((?:[^"]|"")++)"')
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_LIST = re.compile(rf"\[(?:{_STRING.pattern}|[\w|.-]|[\s,]|(?<=str_)\(|(?<=['\"])\))*+\]")


def split_rows(lines: Iterator[tuple[int, str]], path: Path) -> Iterator[Row]:
    """Rows have no empty cells at their end, so an empty line has none."""
    sample = list(islice(lines, SAMPLE_ROWS))
    filled = [line for _, line in sample if line.strip() and not line.startswith("#")]
    # pandas quotes a numpy array, and wraps it over several lines.
    has_arrays = any(re.search(r"(^|\t)\"\[['\d]", line) for line in filled)
    has_tabs = 2 * sum("\t" in line.rstrip() for line in filled) > len(filled)
    quotes_are_text = any('"' in re.split("[\t ]", line) for line in filled)

    def rows(separator: str, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
        if separator not in "\t " or (separator == "\t" and has_arrays):
            return _csv_rows(lines, separator, path)
        return ((n, _cells(line, separator, quotes_are_text)) for n, line in lines)

    def fitness(separator: str) -> tuple[int, int]:
        """How many rows have the usual width and a tag, and how many have that width."""
        found: list[list[str]] = []
        with suppress(RelookError):
            found.extend(cells for _, cells in rows(separator, sample[:200]))
        usual = usual_rows([cells for cells in found if sum(map(bool, cells)) > 1])
        return sum(any(shows_tag(split_tags(c)[0]) for c in cells) for cells in usual), len(usual)

    return rows("\t" if has_tabs else max(",; |\t", key=fitness), chain(sample, lines))


def usual_rows(rows: Sequence[list[str]]) -> list[list[str]]:
    """Those of the most common width."""
    widths = Counter(map(len, rows)).most_common(1)
    return [cells for cells in rows if len(cells) == widths[0][0]]


def trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip(" ") for cell in cells]


def _cells(line: str, separator: str, quotes_are_text: bool) -> list[str]:
    if "\t" in (line if separator == "\t" else line.rstrip()):
        cells = line.split("\t")
        cells = trimmed(cells) if " " in line or not cells[-1].strip() else cells
    elif " -X- _ " in line:  # Label Studio, whose labels may hold spaces.
        cells = trimmed(line.split(" ", 3))
    else:
        cells = _SPACES.split(filled) if (filled := line.rstrip()) else []
        if len(cells) > 2 and not cells[0]:
            del cells[0]  # Indented.
    if quotes_are_text or '"' not in line:
        return cells
    # A spreadsheet quotes the cells that hold a quote or a comma, and R quotes all.
    quotes_all = _QUOTED.fullmatch(cells[-1])
    return [
        match[1].replace('""', '"')
        if (match := _QUOTED.fullmatch(cell)) and (quotes_all or re.search('[",]', match[1]))
        else cell
        for cell in cells
    ]


def _csv_rows(lines: Iterable[tuple[int, str]], separator: str, path: Path) -> Iterator[Row]:
    numbers: list[int] = []  # Of the lines in this row.
    swallowed = re.compile(rf"\A[{separator}].*\n|[{separator}] ?(O|[BI]-\S+)\n")
    problem = 'a quote is not closed, or a cell is too long. Write the token " as """".'

    def fed() -> Iterator[str]:
        for number, line in lines:
            numbers.append(number)
            yield line + "\n"

    try:
        for cells in csv.reader(fed(), delimiter=separator, skipinitialspace=True):
            if len(numbers) > 1 and any(map(swallowed.search, cells)):
                raise line_error(path, numbers[0], problem)
            yield numbers[0], trimmed(cells)
            numbers.clear()
    except csv.Error as error:
        raise line_error(path, numbers[0], problem) from error


def split_tokens(cell: str, count: int) -> list[str]:
    """A sentence's tokens. If nothing parts them, `count` tags show that they are characters."""
    if (items := _list_items(cell)) is not None and len(items) == count:
        return items
    if "\x02" in cell:  # PaddleNLP
        return [token or " " for token in cell.split("\x02")]
    words = re.findall("[^ \t\n]+", cell)
    return list(cell) if len(words) != count == len(cell) else items or words


def split_tags(cell: str) -> list[str]:
    """A sentence's tags, or else the cell itself, whose label may hold spaces."""
    if items := _list_items(cell):
        return items
    parts = re.findall(r"[^\s,\x02]+", cell)
    is_list = "O" in parts or all(part.isdigit() or shows_tag(part) for part in parts)
    return parts if parts and (is_list or "\x02" in cell) else [cell]


def _list_items(cell: str) -> list[str] | None:
    """Of a list as JSON, Python or numpy prints it."""
    if not _LIST.fullmatch(cell):
        return None
    with suppress(ValueError):
        return list(map(str, json.loads(cell)))
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        strings = [ast.literal_eval(string) for string in _STRING.findall(cell)]
        return strings or re.findall(r"[^\s,]+", cell[1:-1])
    return None
