"""Which separator a column file uses, and which columns hold its tokens and its tags."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from relook.corpus.tagging import Spelling, find_spelling, is_tag
from relook.errors import RelookError
from relook.settings import ReadingSettings, setting_name

_SEPARATORS = (" ", ",", ";", "|")  # " " stands for tabs too.
_TOKEN_HEADINGS = {"token", "tokens", "word", "words", "char", "text", "字", "词"}
_TAG_HEADINGS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "标签"}
_PHRASE_CHUNKS = {
    "NP",
    "VP",
    "PP",
    "ADJP",
    "ADVP",
    "SBAR",
    "PRT",
    "CONJP",
    "INTJ",
    "LST",
    "UCP",
    "NC",
    "VC",
    "PC",
}
_ID_HEADINGS = [
    re.compile(rf"({name})[ _]?(#|id|idx|no|number)?") for name in ("sent|sentence", "doc|document")
]
_NUMBERING = re.compile(r"\d+([-_.:]\d+)*")
_SPACES = re.compile(" +")


@dataclass(frozen=True)
class Layout:
    """Columns count from 0. Data starts after line `header`."""

    separator: str
    token: int
    tag: int
    width: int
    respell: Spelling
    header: int = 0
    sentence: int | None = None


def split_cells(line: str, separator: str) -> list[str]:
    """A row's cells, without empty ones at its end. An empty token cell is a space token."""
    if separator != " ":
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))
    elif "\t" in line:
        cells = line.split("\t")
    elif " -X- _ " in line:  # Label Studio, whose labels may hold spaces.
        cells = line.split(" ", 3)
    else:
        cells = _SPACES.split(line.rstrip())
        if len(cells) > 2 and not cells[0]:
            del cells[0]  # Indented.
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip(" ") for cell in cells] if " " in line else cells


def find_layout(
    sample: Sequence[tuple[int, str]], path: Path, settings: ReadingSettings, setting: str
) -> Layout:
    def tagged_rows(separator: str) -> int:
        rows = (split_cells(line, separator) for _, line in sample[:200])
        return sum(len(cells) > 1 and any(map(is_tag, cells)) for cells in rows)

    separator = max(_SEPARATORS, key=tagged_rows)
    rows = [(number, split_cells(line, separator)) for number, line in sample]
    header, headings = _find_header(rows)
    data = [
        cells
        for number, cells in rows
        if number > header and len(cells) > 1 and not cells[0].startswith(("#", "-DOCSTART-"))
    ]
    width = Counter(map(len, data)).most_common(1)[0][0] if data else 2
    columns = list(zip(*(cells[:width] for cells in data if len(cells) >= width), strict=True))

    def given(number: int | None, names: set[str]) -> int | None:
        named = (column for column, heading in enumerate(headings) if heading in names)
        return number - 1 if number else next(named, None)

    tag = given(settings.tag_column, _TAG_HEADINGS)
    if tag is None:
        tag = _tag_column(columns, path, setting)
    token = given(settings.token_column, _TOKEN_HEADINGS)
    if token is None:
        token = _token_column(columns, tag)
    respell = find_spelling(columns[tag] if tag < len(columns) else [], settings.tag_names or [])
    ids = (
        n for pattern in _ID_HEADINGS for n, name in enumerate(headings) if pattern.fullmatch(name)
    )
    return Layout(separator, token, tag, width, respell, header, next(ids, None))


def _find_header(rows: Sequence[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """A header's line and headings. A title may stand above it."""
    for number, cells in rows[:10]:
        names = [cell.lower() for cell in cells]
        if len(cells) > 1 and any(map(is_tag, cells)):
            break
        if len(cells) > 1 and not names[0].startswith("#") and _TAG_HEADINGS.intersection(names):
            return number, names
    return 0, []


def _tag_column(columns: Sequence[Sequence[str]], path: Path, setting: str) -> int:
    tagged = [n for n, cells in enumerate(columns) if 2 * sum(map(is_tag, cells)) > len(cells)]
    labels = {n: {cell[2:] for cell in columns[n] if is_tag(cell)} - {""} for n in tagged}
    rivals = [n for n in tagged if n > 0 and labels[n] and not labels[n] <= _PHRASE_CHUNKS]
    if len({tuple(columns[n]) for n in rivals}) > 1:
        raise RelookError(
            f"{path}: columns {' and '.join(str(n + 1) for n in rivals)} all hold entity tags. "
            f"Choose one with {setting_name(setting, 'tag_column')}."
        )
    return (rivals or tagged or [max(len(columns) - 1, 1)])[-1]


def _token_column(columns: Sequence[Sequence[str]], tag: int) -> int:
    others = [n for n in range(len(columns)) if n != tag] or [0]
    return next((n for n in others[:-1] if not _is_numbering(columns[n])), others[-1])


def _is_numbering(cells: Sequence[str]) -> bool:
    """Token or sentence numbers: nearly all digits, or one id repeated from row to row."""
    repeated = sum(one == other for one, other in pairwise(cells))
    return sum(1 for cell in cells if _NUMBERING.fullmatch(cell)) > 0.9 * len(
        cells
    ) or repeated > 0.7 * len(cells)
