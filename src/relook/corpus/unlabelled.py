"""Texts to read: lines, JSON records with a `text`, or the texts of a labelled corpus."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from relook.chunks import size_problem
from relook.errors import RelookError, warn
from relook.json_lines import json_values, parse_json
from relook.lines import Line, TextFile, without_ends
from relook.settings import ReadingSettings
from relook.sheets import holds_sheets

# Broken JSON too, so that it is reported and not tagged as text.
_JSON_OPENING = re.compile(r"""\s*+(\[?\s*\{\s*["'}]|\[\s*\["|\[\s*$)""")
_CORPUS_OPENING = re.compile(
    r"^-DOCSTART-|^# \w+ = |^\S+\|t\||####\[|(^\S+( [^\sa-z]+)* |\t)(O|[BIS]-[^\W\d]\S*)\s*$"
)
_NO_COLUMNS = "a table's columns are not read. Save the texts alone, one a line, or as JSON lines."
# Prediction writes these, so a column of such a name is kept as input_NAME.
_RESERVED = ("text", "entities", "relations", "fallback", "explanations")

InputFormat = Literal["auto", "text", "jsonl"]
# A record with a `text`, or why a line is not one.
Input = dict[str, Any] | RelookError


def read_inputs(
    source: Path, encoding: str, kind: InputFormat, limit: int, option: str = "--encoding"
) -> Iterator[Input]:
    """The first line that is not empty settles whether the input is text, JSON lines or a list.

    `option` is where the user sets the encoding: a flag, or a setting.
    """
    from relook.corpus.formats import detection  # The readers are slow to import.

    file, suffixes = TextFile(source, encoding, option), set(map(str.lower, source.suffixes))
    if kind == "auto" and (source.suffix in (".ann", ".spacy") or holds_sheets(source)):
        yield from _corpus_texts(file, None, limit, holds_sheets(source))
        return
    rest = file.unchecked_lines()
    opening = _through_first_filled(rest)
    first = opening[-1][1] if opening else ""
    looks_like_json = _JSON_OPENING.match(first) or suffixes & {".json", ".jsonl", ".ndjson"}
    is_json = kind == "jsonl" or (kind == "auto" and bool(looks_like_json))
    is_plain = kind == "auto" and not is_json
    # A pipe is answered line by line, so it is read ahead only after a line like a corpus's.
    if is_plain and (source.is_file() or _CORPUS_OPENING.search(first[:1000])):
        opening += islice(rest, 200)
    lines: Iterable[Line] = chain(opening, rest)
    is_corpus = is_plain and detection.is_labelled(opening)
    if is_json and first.lstrip().startswith("["):
        values = json_values(lines := list(map(file.checked, lines)), str(file))
        if not (is_corpus := any(detection.is_corpus_record(value) for _, value in values[:1])):
            yield from (as_input(value, place, limit) for place, value in values)
            return
    elif is_json:
        with suppress(RelookError):  # It is reported in its turn.
            is_corpus = detection.is_corpus_record(parse_json(first, ""))
    if is_corpus:
        is_table = is_plain and ".csv" in suffixes
        yield from _corpus_texts(file, map(file.checked, lines), limit, is_table)
    elif is_plain and suffixes & {".csv", ".tsv"}:
        by_row = " To read each row as a text, add --format text." if option[0] == "-" else ""
        raise RelookError(f"{file}: {_NO_COLUMNS}{by_row}")
    else:
        yield from line_inputs(lines, file, limit, is_json=is_json)


def line_inputs(
    lines: Iterable[Line], file: TextFile, limit: int, *, is_json: bool, key: str | None = None
) -> Iterator[Input]:
    """A bad line is reported, and the rest go on."""
    for number, line in without_ends(lines):
        if line.strip() or not is_json:
            place = f"{file}, line {number}"
            try:
                file.checked((number, line))
                yield as_input(parse_json(line, place) if is_json else line, place, limit, key)
            except RelookError as error:
                yield error


def as_input(value: Any, place: str, limit: int, key: str | None = None) -> Input:
    """`key` is the user's own name for the text."""
    name = key or "text"
    record = {name: value} if isinstance(value, str) else value
    if not isinstance(record, dict) or not isinstance(record.get(name), str):
        return RelookError(f'{place}: the record has no "{name}" that is a string. Add one.')
    if problem := size_problem(record[name], limit):
        return RelookError(f"{place}: {problem}")
    return {kept_as(other, key): field for other, field in record.items()} if key else record


def kept_as(heading: str, key: str) -> str:
    return "text" if heading == key else f"input_{heading}" if heading in _RESERVED else heading


def _corpus_texts(
    file: TextFile, lines: Iterable[Line] | None, limit: int, is_table: bool
) -> Iterator[Input]:
    from relook.corpus.reader import read_corpus

    settings = ReadingSettings(encoding=file.encoding, empty_texts="keep", unchanged_guesses="keep")
    documents = read_corpus(Path(str(file)), settings, "`relook convert --{}`", lines).documents
    if is_table:
        # A column of zeros would pass for tags, and the rows would be joined as one text.
        if not any(document.entities for document in documents):
            raise RelookError(f"{file}: {_NO_COLUMNS}")
        warn(f"{file} is read as a labelled corpus, with {len(documents):,} texts.")
    for number, document in enumerate(documents, 1):
        yield as_input(document.text, f"{file}, text {number}", limit)


def _through_first_filled(lines: Iterator[Line]) -> list[Line]:
    opening = []
    for number, line in lines:
        opening.append((number, line))
        if line.strip():
            break
    return opening
