"""Tables with a span a row, under headings such as `text,start,end,label`."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from relook.corpus.annotations import Mention, Record
from relook.corpus.source import Source
from relook.corpus.tagging import is_tag
from relook.corpus.text_column import SEPARATORS, ExactRow, exact_rows
from relook.errors import RelookError
from relook.json_lines import as_shape
from relook.lines import Line
from relook.settings import ReadingSettings

_EDGE = "(entity|ent|span|char)?({})(offset|char|pos|position|idx|index|位置)?"
# Without case, spaces or underscores, the surest first. Beside `sentence`, `text` is the mention.
# A plain `id` is the row's or the text's, not an entry's.
_HEADINGS = {
    "start": [_EDGE.format("start|begin|开始|起始")],
    "end": [_EDGE.format("end|结束")],
    "label": ["(entity|ent|span)?label|标签", "(entity|ent|span)?(type|tag)|(实体)?类[型别]"],
    "text": ["sentence|content|context|句子|原文", "text|文本"],
    "quote": ["(entity|ent|span)text|mention|entity|span|word|实体", "text"],
    "id": ["(entity|kb)id"],
    "relations": ["relations?"],
}


class Header(NamedTuple):
    number: int
    columns: dict[str, int]
    width: int

    def fields(self, cells: list[str]) -> dict[str, str]:
        """Those that are filled."""
        pairs = ((key, cells[n]) for key, n in self.columns.items() if n < len(cells))
        return {key: cell for key, cell in pairs if cell.strip()}


class _Span(BaseModel):
    start: int
    end: int
    label: str


def find_header(opening: Iterable[ExactRow], settings: ReadingSettings) -> Header | None:
    """None for any other table. One of tokens may give their offsets too, but it has tags."""
    if settings.token_column or settings.tag_column or settings.tag_names:
        return None
    rows = [(number, cells) for number, cells in opening if isinstance(cells, list)]
    for number, cells in rows:
        header = Header(number, _columns(cells), len(cells))
        if header.columns.keys() >= {"text", "start", "end", "label"}:
            labels = [header.fields(c).get("label", "").strip() for n, c in rows if n > number]
            return None if "O" in labels or 2 * sum(map(is_tag, labels)) > len(labels) else header
    return None


def find_separator(opening: Sequence[Line], settings: ReadingSettings) -> tuple[str, Header] | None:
    """The one that shows such a header."""
    headers = ((one, find_header(exact_rows(opening, one, ""), settings)) for one in SEPARATORS)
    return next(((separator, header) for separator, header in headers if header), None)


def _columns(cells: list[str]) -> dict[str, int]:
    free = {n: re.sub(r"[\s_-]", "", cell[:40].lower()) for n, cell in enumerate(cells[:100])}
    columns = {}
    for key, patterns in _HEADINGS.items():
        if found := [n for one in patterns for n, name in free.items() if re.fullmatch(one, name)]:
            columns[key] = found[0]
            del free[found[0]]
    return columns


def read_span_table(rows: Iterable[ExactRow], header: Header, source: Source) -> list[Record]:
    """A text's rows may stand anywhere, as after sorting. An empty text is the one above."""
    records: dict[str, Record] = {}
    text = ""
    for number, cells in rows:
        if number <= header.number:
            continue
        if isinstance(cells, RelookError):
            raise cells
        if any(map(str.strip, cells[header.width :])):
            problem = f"{len(cells)} cells under {header.width} headings."
            raise source.error(number, f"{problem} Quote cells that hold the separator.")
        place, fields = source.at(number), header.fields(cells)
        # The header comes again where two files were joined.
        if not fields or (
            fields.get("start", "0")[0].isalpha() and _columns(cells) == header.columns
        ):
            continue
        text = fields.pop("text", text)
        record = records.setdefault(text, Record(place, text, []))
        if fields.pop("relations", None):
            source.remarks.add(place, "a table's relations are left out. JSON lines can hold them.")
        if fields:
            span, entry = as_shape(_Span, fields, place), fields.get("id", "").strip() or None
            record.mentions.append(
                Mention(span.start, span.end, span.label, fields.get("quote"), entry)
            )
    return list(records.values())
