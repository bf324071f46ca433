"""A table's lines as rows of trimmed cells. The separator is the one that shows the tags."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from relook.corpus.formats.tag_lists import split_tags
from relook.corpus.tagging import shows_tag
from relook.errors import RelookError
from relook.lines import Line, csv_rows, line_error
from relook.sheets import Row

SAMPLE_ROWS = 5000
_SPACES = re.compile(" +")
_QUOTED = re.compile(r'"((?:[^"]|"")++)"')


def split_rows(lines: Iterator[Line], path: str) -> Iterator[Row]:
    """Rows have no empty cells at their end, so an empty line has none."""
    sample = list(islice(lines, SAMPLE_ROWS))
    filled = [line for _, line in sample if line.strip() and not line.startswith("#")]
    # pandas quotes a numpy array, and wraps it over several lines.
    has_arrays = any(re.search(r"(^|\t)\"\[['\d]", line) for line in filled)
    has_tabs = 2 * sum("\t" in line.rstrip() for line in filled) > len(filled)
    quotes_are_text = any('"' in re.split("[\t ]", line) for line in filled)

    def rows(separator: str, lines: Iterable[Line]) -> Iterator[Row]:
        if separator not in "\t " or (separator == "\t" and has_arrays):
            return _csv_rows(lines, separator, path)
        return ((n, _cells(line, separator, quotes_are_text)) for n, line in lines)

    def fitness(separator: str) -> tuple[int, int]:
        """How many rows have the usual width and a tag and, if few do, how many have that width."""
        found: list[list[str]] = []
        with suppress(RelookError):
            found.extend(cells for _, cells in rows(separator, sample[:200]))
        usual = usual_rows([cells for cells in found if sum(map(bool, cells)) > 1])
        tagged = sum(any(shows_tag(split_tags(c)[0]) for c in cells) for cells in usual)
        return tagged, 0 if 2 * tagged > len(usual) else len(usual)

    return rows("\t" if has_tabs else max(",; |\t", key=fitness), chain(sample, lines))


def sheet_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """A sheet comes without its empty rows, which end sentences."""
    last = None
    for number, cells in rows:
        if last is not None and number > last + 1:
            yield number - 1, []
        yield (last := number), _trimmed(cells)


def usual_rows(rows: Sequence[list[str]]) -> list[list[str]]:
    """Those of the most common width."""
    widths = Counter(map(len, rows)).most_common(1)
    return [cells for cells in rows if len(cells) == widths[0][0]]


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip(" ") for cell in cells]


def _cells(line: str, separator: str, quotes_are_text: bool) -> list[str]:
    if "\t" in (line if separator == "\t" else line.rstrip()):
        cells = line.split("\t")
        cells = _trimmed(cells) if " " in line or not cells[-1].strip() else cells
    elif " -X- _ " in line:  # Label Studio, whose labels may hold spaces.
        cells = _trimmed(line.split(" ", 3))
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


def _csv_rows(lines: Iterable[Line], separator: str, path: str) -> Iterator[Row]:
    swallowed = re.compile(rf"\A[{separator}].*\n|[{separator}] ?(O|[BI]-\S+)\n")
    ended = ((number, line + "\n") for number, line in lines)
    for taken, cells in csv_rows(ended, delimiter=separator, skipinitialspace=True):
        if cells is None or (taken[1:] and any(map(swallowed.search, cells))):
            raise line_error(path, taken[0][0], 'a quote is not closed. Write the token " as """".')
        yield taken[0][0], _trimmed(cells)
