"""Texts to read: lines, JSON records with a `text`, or the texts of a labelled corpus."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from relook.chunks import size_problem
from relook.errors import RelookError, warn
from relook.json_lines import Placed, json_values, parse_json
from relook.lines import STANDARD_INPUT, check_decoded, numbered_lines, open_text
from relook.settings import ReadingSettings
from relook.sheets import holds_sheets

# Broken JSON too, so that it is reported and not tagged as text.
_JSON_OPENING = re.compile(r"""\s*+(\[?\s*\{\s*["'}]|\[\s*\["|\[\s*$)""")
_CORPUS_OPENING = re.compile(
    r"^-DOCSTART-|^# \w+ = |^\S+\|t\||####\[|(^\S+( [^\sa-z]+)* |\t)(O|[BIS]-[^\W\d]\S*)\s*$"
)
_UTF_16 = re.compile("^\udcff\udcfe|^\udcfe\udcff|\0")
_NO_COLUMNS = "a table's columns are not read. Save the texts alone, one a line, or as JSON lines."

InputFormat = Literal["auto", "text", "jsonl"]
# A record with a `text`, or why a line is not one.
Input = dict[str, Any] | RelookError


def read_inputs(
    source: Path, encoding: str, kind: InputFormat, limit: int, option: str = "--encoding"
) -> Iterator[Input]:
    """The first line that is not empty settles whether the input is text, JSON lines or a list.

    `option` is where the user sets the encoding: a flag, or a setting.
    """
    from relook.corpus.formats.detection import is_labelled  # The readers are slow to import.

    name = Path("standard input") if source == STANDARD_INPUT else source
    suffixes = set(map(str.lower, source.suffixes))
    if kind == "auto" and (source.suffix in (".ann", ".spacy") or holds_sheets(source)):
        yield from _corpus_texts(source, None, encoding, limit, holds_sheets(source))
        return
    with open_text(source, encoding, option) as file:
        lines = numbered_lines(file, name)
        opening = _through_first_filled(lines)
        first = opening[-1][1] if opening else ""
        if _UTF_16.search(first):  # Then no later line can be read either.
            check_decoded(first, name, len(opening), encoding, option)
        looks_like_json = _JSON_OPENING.match(first) or suffixes & {".json", ".jsonl", ".ndjson"}
        is_json = kind == "jsonl" or (kind == "auto" and bool(looks_like_json))
        is_array = is_json and first.lstrip().startswith("[")
        is_plain = kind == "auto" and not is_json
        # A pipe is answered line by line, so it is read ahead only after a line like a corpus's.
        if is_plain and (source.is_file() or _CORPUS_OPENING.search(first[:1000])):
            opening += islice(lines, 200)
        whole: Iterable[tuple[int, str]] = _decoded(chain(opening, lines), name, encoding, option)
        if is_array:
            values = json_values(whole := list(whole), name)
        else:
            values = _first_value(first) if is_json else []
        if _is_corpus(values[:1]) or (is_plain and is_labelled(opening, name)):
            yield from _corpus_texts(name, whole, encoding, limit, is_plain and ".csv" in suffixes)
            return
        if is_array:
            yield from (_checked(value, place, limit) for place, value in values)
            return
        if is_plain and suffixes & {".csv", ".tsv"}:
            by_row = " To read each row as a text, add --format text." if option[0] == "-" else ""
            raise RelookError(f"{name}: {_NO_COLUMNS}{by_row}")
        for number, line in chain(opening, lines):
            if line.strip() or not is_json:
                place = f"{name}, line {number}"
                try:
                    check_decoded(line, name, number, encoding, option)
                    yield _checked(parse_json(line, place) if is_json else line, place, limit)
                except RelookError as error:
                    yield error


def _first_value(line: str) -> list[Placed]:
    with suppress(RelookError):  # It is reported in its turn.
        return [("", parse_json(line, ""))]
    return []


def _is_corpus(values: list[Placed]) -> bool:
    """A record with a `text` is read as it is, so that its other keys are kept."""
    from relook.corpus.formats.detection import as_records, shown_format

    return any(
        isinstance(record, dict) and (shown_format(record) or "entities" in record)
        for _, value in values
        if not (isinstance(value, dict) and isinstance(value.get("text"), str))
        for _, record in as_records([("", value)])
    )


def _corpus_texts(
    name: Path, lines: Iterable[tuple[int, str]] | None, encoding: str, limit: int, is_table: bool
) -> Iterator[Input]:
    from relook.corpus.reader import read_corpus

    settings = ReadingSettings(encoding=encoding, empty_texts="keep", unchanged_guesses="keep")
    documents = read_corpus(name, settings, "`relook convert --{}`", lines).documents
    if is_table:
        # A column of zeros would pass for tags, and the rows would be joined as one text.
        if not any(document.entities for document in documents):
            raise RelookError(f"{name}: {_NO_COLUMNS}")
        warn(f"{name} is read as a labelled corpus, with {len(documents):,} texts.")
    for number, document in enumerate(documents, 1):
        yield _checked(document.text, f"{name}, text {number}", limit)


def _decoded(
    lines: Iterable[tuple[int, str]], name: Path, encoding: str, option: str
) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        check_decoded(line, name, number, encoding, option)
        yield number, line


def _through_first_filled(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    opening = []
    for number, line in lines:
        opening.append((number, line))
        if line.strip():
            break
    return opening


def _checked(value: Any, place: str, limit: int) -> Input:
    record = {"text": value} if isinstance(value, str) else value
    if not isinstance(record, dict) or not isinstance(record.get("text"), str):
        return RelookError(f'{place}: the record has no "text" that is a string. Add one.')
    problem = size_problem(record["text"], limit)
    return RelookError(f"{place}: {problem}") if problem else record
