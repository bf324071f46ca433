"""Column files: one token a line, an empty line between sentences."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from relook.corpus.formats.column_layout import Layout, find_layout, split_cells
from relook.corpus.records import Record, Remarks
from relook.corpus.tagging import TagReader
from relook.lines import line_error
from relook.settings import ReadingSettings, setting_name

_SAMPLE_LINES = 5000
# Weibo has a few tokens of two replacement characters.
_CHARACTER_AND_POSITION = re.compile(r"(\ufffd+|.)[0-9]{1,3}")


def read_columns(
    lines: Iterator[tuple[int, str]],
    path: Path,
    settings: ReadingSettings,
    remarks: Remarks,
    setting: str,
) -> list[Record]:
    sample = list(islice(lines, _SAMPLE_LINES))
    layout = find_layout(sample, path, settings, setting)
    reader = TagReader()
    records = []
    for start, tokens, tags in _sentences(chain(sample, lines), layout, path, setting):
        place = f"{path}, line {start}"
        records.append(Record(place, tokens, reader.mentions(tags, place)))
    reader.report(remarks)
    return _without_positions(records)


def _sentences(
    lines: Iterator[tuple[int, str]], layout: Layout, path: Path, setting: str
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each sentence's first line, tokens and tags."""
    start, sentence_id, last_column = 0, "", max(layout.token, layout.tag)
    tokens: list[str] = []
    tags: list[str] = []
    for number, line in lines:
        if number <= layout.header:
            continue
        cells = split_cells(line, layout.separator)
        is_break = not cells or cells[0].upper().startswith("-DOCSTART-")
        # With spaces between columns, a row of another width has its cells in the wrong places.
        aligned = len(cells) == layout.width or layout.separator != " " or "\t" in line
        has_tag_cell = not is_break and aligned and len(cells) > last_column
        tag = layout.respell(cells[layout.tag]) if has_tag_cell else None
        if tag and layout.sentence is not None and layout.sentence < len(cells):
            is_break = cells[layout.sentence] not in ("", sentence_id)
            sentence_id = cells[layout.sentence] or sentence_id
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
