"""Tables of tokens and tags: a token a row, or a sentence a row."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from relook.corpus.formats.cells import SAMPLE_ROWS
from relook.corpus.formats.column_layout import Layout, find_layout
from relook.corpus.formats.tag_lists import read_tag_lists
from relook.corpus.records import Record, Remarks
from relook.corpus.tagging import TagReader, is_tag
from relook.lines import line_error
from relook.settings import ReadingSettings, setting_name
from relook.sheets import Row

# Weibo has a few tokens of two replacement characters.
_CHARACTER_AND_POSITION = re.compile(r"(\ufffd+|.)[0-9]{1,3}")


def read_columns(
    rows: Iterator[Row], path: Path, settings: ReadingSettings, remarks: Remarks, setting: str
) -> list[Record]:
    sample = list(islice(rows, SAMPLE_ROWS))
    layout = find_layout(sample, path, settings, setting)
    body = _body(chain(sample, rows), layout)
    if layout.row_is_sentence:
        values = (
            (
                f"{path}, line {n}",
                {"tokens": _cell(cells, layout.token), "tags": _cell(cells, layout.tag)},
            )
            for n, cells in body
            if cells
        )
        return list(read_tag_lists(values, settings, remarks, setting))
    reader = TagReader()
    records = []
    for start, tokens, tags in _sentences(body, layout, path, setting):
        place = f"{path}, line {start}"
        records.append(Record(place, tokens, reader.mentions(tags, place)))
    reader.report(remarks)
    return _without_positions(records)


def _body(rows: Iterator[Row], layout: Layout) -> Iterator[Row]:
    """The rows under the header. An empty one ends a sentence."""
    line, header = layout.header
    for number, cells in rows:
        if number > line and (cells or not layout.skips_gaps):
            # The header comes again where two files were joined.
            is_break = not cells or cells == header or cells[0].upper().startswith("-DOCSTART-")
            yield number, [] if is_break else cells


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _sentences(
    rows: Iterator[Row], layout: Layout, path: Path, setting: str
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each sentence's first line, tokens and tags."""
    start = 0
    tokens: list[str] = []
    tags: list[str] = []
    seen: dict[int, str] = {}
    for number, cells in rows:
        is_break, tag = not cells, _tag(cells, layout)
        if tag and (layout.ids or layout.counters):
            is_break = _opens_sentence(cells, layout, seen)
        if is_break and tokens:
            yield start, tokens, tags
            tokens, tags = [], []
        if tag:
            start = start if tokens else number
            tokens.append(sys.intern(cells[layout.token] or " "))
            tags.append(tag)
        elif not is_break and not _is_comment(cells, layout, above_sentence=not tokens):
            raise line_error(path, number, _describe_bad_row(cells, layout, setting))
    if tokens:
        yield start, tokens, tags


def _tag(cells: list[str], layout: Layout) -> str | None:
    if len(cells) <= max(layout.token, layout.tag):
        return None
    tag = cells[layout.tag]
    # In a row of another width, the cells may be in the wrong places.
    if len(cells) != layout.width and (
        not (is_tag(tag) or tag in layout.tags_seen)
        or any(map(is_tag, cells[layout.width :]))
        or (cells[0] == "#" and len(cells) > layout.width)
    ):
        return None
    return layout.respell(tag)


def _opens_sentence(cells: list[str], layout: Layout, seen: dict[int, str]) -> bool:
    """`seen` keeps the last value of each column of ids, and the first of each that counts."""
    ids = {n: cells[n] for n in layout.ids if _cell(cells, n)}
    restarts = [seen.setdefault(n, cells[n]) == cells[n] for n in layout.counters if n < len(cells)]
    is_new = not ids.items() <= seen.items()
    seen.update(ids)
    return is_new or any(restarts)


def _is_comment(cells: list[str], layout: Layout, *, above_sentence: bool) -> bool:
    """A hashtag alone, or in a row of the usual width, is a token whose tag is at fault."""
    if re.fullmatch("#+( .*)?", cells[0]):
        return len(" ".join(cells).split()) > (1 if above_sentence else 2)
    return cells[0].startswith("#") and above_sentence and len(cells) not in (1, layout.width)


def _describe_bad_row(cells: list[str], layout: Layout, setting: str) -> str:
    if len(cells) <= max(layout.tag, layout.token):
        token = cells[min(layout.token, len(cells) - 1)]
        return f'token "{token[:60]}" has no tag. Add one, such as O, or remove the line.'
    if len(cells) != layout.width:
        return f"{len(cells)} columns, where other lines have {layout.width}. Correct the line."
    return (
        f'"{cells[layout.tag][:60]}" in column {layout.tag + 1} is not a tag such as O, B-PER or '
        f"I-PER. Correct it, or set {setting_name(setting, 'tag_column')}, "
        f"{setting_name(setting, 'tag_names')} or "
        f"{setting_name(setting, 'format')}."
    )


def _without_positions(records: list[Record]) -> list[Record]:
    """Weibo NER writes each character with its position in the word: `北0`, `京1`."""
    characters = {}
    for token in {token for record in records for token in record.text}:
        if not (match := _CHARACTER_AND_POSITION.fullmatch(token)):
            return records
        characters[token] = match[1]
    if all(character.isascii() for character in characters.values()):
        return records  # Codes such as A1.
    return [
        replace(record, text=[characters[token] for token in record.text]) for record in records
    ]
