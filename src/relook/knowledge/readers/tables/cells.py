"""Tables as rows: sheets, and text parted by commas, semicolons, tabs, bars or three bars."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from relook.errors import RelookError
from relook.lines import line_error, read_lines
from relook.sheets import Row, read_sheets

SEPARATORS = ("\t", "|||", ",", ";", "|")
MAX_FIELD_CHARACTERS = 1_000_000
SAMPLE_ROWS = 200
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_OPENS_CELL = re.compile(r'\t"(?:[^"\t]|"")*+\Z')
_CLOSES_CELL = re.compile(r'(?:[^"\t]|"")*+"(\t|\Z)')
_CODE_FENCE = re.compile(r"```\w*")
_MAX_LINES_A_CELL = 1000

Line = tuple[int, str]


@dataclass(frozen=True)
class Table:
    """All the `rows`, of which `sample` shows the first. Only text has a `separator`."""

    path: Path
    sample: list[Row]
    rows: Iterable[Row]
    separator: str = ""
    sheet: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    def error(self, number: int, problem: str) -> RelookError:
        return RelookError(f"{self.at(number)}: {problem}")

    def at(self, number: int) -> str:
        return f"{self.place}, {'line' if self.separator else 'row'} {number}"


def sheet_tables(path: Path) -> Iterator[Table]:
    for sheet in read_sheets(path):
        rows = _trimmed(sheet.rows)
        if sample := list(islice(rows, SAMPLE_ROWS)):
            yield Table(path, sample, chain(sample, rows), sheet=sheet.name)


def open_lines(path: Path, encoding: str, setting: str) -> tuple[list[Line], Iterator[Line]]:
    """A sample that starts at the first line with anything on it, and every line from there."""
    rest = read_lines(path, encoding, setting)
    first = next(((number, line) for number, line in rest if line.strip()), None)
    if first is None:
        raise RelookError(f"{path}: the file is empty. Add to it, or leave it out.")
    sample = [first, *islice(rest, SAMPLE_ROWS)]
    return sample, chain(sample, rest)


def text_table(
    path: Path, sample: list[Line], lines: Iterable[Line], is_headed: Callable[[list[Row]], bool]
) -> Table:
    """The separator is one that shows a header, or else the one that most lines have."""
    rows = {mark: _sample_rows(sample, mark, path) for mark in SEPARATORS}
    separator = next((mark for mark in SEPARATORS if is_headed(rows[mark])), None)
    if separator is None:
        widths = {
            mark: Counter(filled_width(cells) > 2 for _, cells in rows[mark]) for mark in rows
        }
        best = max(SEPARATORS, key=lambda mark: widths[mark][True])
        is_wide = 2 * widths[best][True] >= widths[best].total() > 0
        separator = best if is_wide else _names_separator(sample)
    return Table(path, rows[separator], read_rows(lines, separator, path), separator)


def read_rows(lines: Iterable[Line], separator: str, path: Path) -> Iterator[Row]:
    """Rows that hold anything, each with its first line's number and its trimmed cells."""
    if separator in ("\t", "|||"):
        rows: Iterator[Row] = ((n, _literal(line, separator)) for n, line in _rejoined(lines))
    else:
        rows = _quoted_rows(iter(lines), separator, path)
    return _trimmed(rows)


def filled_width(cells: list[str]) -> int:
    """Spreadsheets pad rows with empty cells."""
    return max((column for column, cell in enumerate(cells, 1) if cell), default=0)


def _trimmed(rows: Iterable[Row]) -> Iterator[Row]:
    for number, raw_cells in rows:
        cells = [cell.strip() for cell in raw_cells]
        if any(cells) and not _CODE_FENCE.fullmatch(cells[0]):
            yield number, cells


def _sample_rows(sample: Sequence[Line], separator: str, path: Path) -> list[Row]:
    rows: list[Row] = []
    with suppress(RelookError):  # The sample may end inside a field; real faults are met again.
        rows.extend(read_rows(sample, separator, path))
    return rows


def _names_separator(sample: Sequence[Line]) -> str:
    """A tab, or a mark that a third of the lines have. "Auburn, Maine" is one name."""
    lines = [_QUOTED.sub("", line).replace(", ", "") for _, line in sample if line.strip()]
    counts = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    return best if 3 * counts[best] >= len(lines) else "\t"


def _rejoined(lines: Iterable[Line]) -> Iterator[Line]:
    """Spreadsheets quote a cell with line breaks. A quote still open at the next tab is text."""
    held: list[Line] = []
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


def _quoted_rows(lines: Iterator[Line], separator: str, path: Path) -> Iterator[Row]:
    first = next(lines, None)
    if first is None:
        return
    csv.field_size_limit(MAX_FIELD_CHARACTERS)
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
