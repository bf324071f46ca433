"""Column files: one token a line, its tag in the last column, an empty line between sentences."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from relook.corpus.records import tidy_document
from relook.corpus.tagging import TAG, Chunk, find_chunks
from relook.document import Document
from relook.errors import warn
from relook.lines import line_error
from relook.text.units import is_unspaced

_SEPARATORS = ("\t", " ", ",", ";", "|")
_TAG_HEADINGS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "标签"}
# Weibo has a few tokens of two replacement characters.
_CHARACTER_AND_POSITION = re.compile(r"(\ufffd+|.)[0-9]{1,3}")


class _Token(NamedTuple):
    line: int
    text: str
    tag: str


def read_columns(lines: Sequence[tuple[int, str]], path: Path) -> list[Document]:
    sentences = list(_sentences(lines, path))
    words = [[token.text for token in sentence] for sentence in sentences]
    words = _without_positions(words)
    joint = "" if _is_character_level([word for sentence in words for word in sentence]) else " "
    chunks = [find_chunks([token.tag for token in sentence]) for sentence in sentences]
    _warn_of_unopened(sentences, chunks, path)
    return [_document(*sentence, joint) for sentence in zip(words, chunks, strict=True)]


def _sentences(lines: Sequence[tuple[int, str]], path: Path) -> Iterator[list[_Token]]:
    separator = _find_separator([line for _, line in lines[:200]])
    rows = [(number, line, _cells(line, separator)) for number, line in lines]
    sentence: list[_Token] = []
    for number, line, cells in rows[_heading_rows(rows) :]:
        if not cells or cells[0].upper() == "-DOCSTART-":
            if sentence:
                yield sentence
            sentence = []
        elif len(cells) > 1 and TAG.fullmatch(cells[-1]):
            sentence.append(_Token(number, cells[0] or " ", cells[-1]))
        elif sentence or not line.startswith("# "):  # Comments stand above a sentence.
            raise line_error(path, number, _describe_bad_row(cells))
    if sentence:
        yield sentence


def _find_separator(lines: Sequence[str]) -> str:
    def tagged_rows(separator: str) -> int:
        rows = (_cells(line, separator) for line in lines)
        return sum(len(cells) > 1 and bool(TAG.fullmatch(cells[-1])) for cells in rows)

    return max(_SEPARATORS, key=tagged_rows)


def _cells(line: str, separator: str) -> list[str]:
    """A row's cells, without the empty ones at its end. An empty first cell is a space token."""
    if separator in "\t ":
        line = line.rstrip()
        cells = line.split("\t") if "\t" in line else re.split(" +", line)
        if len(cells) > 2 and not cells[0] and "\t" not in line:
            del cells[0]  # Indented.
    else:
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip(" ") for cell in cells]


def _heading_rows(rows: Sequence[tuple[int, str, list[str]]]) -> int:
    """How many rows a header takes, with any title above it."""
    for count, (_, _, cells) in enumerate(rows[:10], 1):
        if len(cells) > 1 and cells[-1].lower() in _TAG_HEADINGS:
            return count
        if len(cells) > 1 and TAG.fullmatch(cells[-1]):
            break
    return 0


def _describe_bad_row(cells: Sequence[str]) -> str:
    if len(cells) == 1:
        return f'token "{cells[0][:60]}" has no tag. Add one, such as O, or remove the line.'
    return (
        f'the last column, "{cells[-1][:60]}", is not a tag. '
        "Each line needs a token first and a tag such as O, B-PER or I-PER last."
    )


def _without_positions(sentences: list[list[str]]) -> list[list[str]]:
    """Weibo NER writes each character with its position in the word: `北0`, `京1`."""
    stripped = []
    for sentence in sentences:
        matches = [_CHARACTER_AND_POSITION.fullmatch(word) for word in sentence]
        if not all(matches):
            return sentences
        stripped.append([match[1] for match in matches if match])
    return stripped


def _is_character_level(words: Sequence[str]) -> bool:
    """Character-level Chinese corpora may keep Latin words and numbers whole."""
    chinese = [word for word in words if is_unspaced([word])]
    if not is_unspaced(words):
        return len(words) > 0 and all(len(word) == 1 for word in words) and len(chinese) > 0
    return sum(len(word) == 1 for word in chinese) >= 0.95 * len(chinese)


def _warn_of_unopened(
    sentences: Sequence[list[_Token]], chunks: Sequence[list[Chunk]], path: Path
) -> None:
    lines = [
        sentence[chunk.start].line
        for sentence, found in zip(sentences, chunks, strict=True)
        for chunk in found
        if not chunk.opened
    ]
    # In IOB1 most entities open with I-, and rightly so.
    if 0 < len(lines) <= sum(map(len, chunks)) / 2:
        warn(
            f"{path}, line {lines[0]}: an entity opens without a B- tag, and is read as a new "
            f"entity ({len(lines)} in this file)."
        )


def _document(words: Sequence[str], chunks: Sequence[Chunk], joint: str) -> Document:
    starts = [0, *accumulate(len(word) + len(joint) for word in words)]
    text = joint.join(words)
    spans = [(starts[chunk.start], starts[chunk.end] - len(joint), chunk.label) for chunk in chunks]
    return tidy_document(text, spans)
