"""Texts to read: lines, JSON records with a `text`, or the texts of a labelled corpus."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from relook.chunks import size_problem
from relook.corpus.formats.detection import is_labelled
from relook.corpus.reader import read_corpus
from relook.errors import RelookError
from relook.json_lines import json_values, parse_json
from relook.lines import STANDARD_INPUT, check_decoded, numbered_lines, open_text
from relook.settings import ReadingSettings

# Broken JSON too, so that it is reported and not tagged as text.
_JSON_OPENING = re.compile(r"""\s*+(\[?\s*\{\s*["'}]|\[\s*$)""")
_UTF_16 = re.compile("^\udcff\udcfe|^\udcfe\udcff|\0")

InputFormat = Literal["auto", "text", "jsonl"]
# A record with a `text`, or why a line is not one.
Input = dict[str, Any] | RelookError


def read_inputs(
    source: Path, encoding: str, kind: InputFormat, limit: int, option: str = "--encoding"
) -> Iterator[Input]:
    """The first line that is not empty settles whether the input is text, JSON lines or a list.

    `option` is where the user sets the encoding: a flag, or a setting.
    """
    name = Path("standard input") if source == STANDARD_INPUT else source
    suffixes = set(map(str.lower, source.suffixes))
    if kind == "auto" and suffixes & {".csv", ".tsv"}:
        by_row = " To read each row as a text, add --format text." if option[0] == "-" else ""
        raise RelookError(
            f"{name}: a table's columns are not read. Save the texts alone, one a line, or as "
            f"JSON lines.{by_row}"
        )
    with open_text(source, encoding, option) as file:
        lines = numbered_lines(file, name)
        opening = _through_first_filled(lines)
        first = opening[-1][1] if opening else ""
        if _UTF_16.search(first):  # Then no later line can be read either.
            check_decoded(first, name, len(opening), encoding, option)
        looks_like_json = _JSON_OPENING.match(first) or suffixes & {".json", ".jsonl", ".ndjson"}
        is_json = kind == "jsonl" or (kind == "auto" and bool(looks_like_json))
        # A pipe is answered line by line, so it is read ahead only after a line like a corpus's.
        if kind == "auto" and not is_json and (source.is_file() or _may_open_a_corpus(first)):
            opening += islice(lines, 200)
            if is_labelled([line for _, line in opening]):
                decoded = _decoded(chain(opening, lines), name, encoding, option)
                yield from _corpus_texts(name, decoded, limit)
                return
        if is_json and first.lstrip().startswith("["):
            whole = _decoded(chain(opening, lines), name, encoding, option)
            yield from (_checked(value, place, limit) for place, value in json_values(whole, name))
            return
        for number, line in chain(opening, lines):
            if line.strip() or not is_json:
                place = f"{name}, line {number}"
                try:
                    check_decoded(line, name, number, encoding, option)
                    yield _checked(parse_json(line, place) if is_json else line, place, limit)
                except RelookError as error:
                    yield error


def _may_open_a_corpus(line: str) -> bool:
    return bool(re.search(r"^-DOCSTART-|^\S+\s(\S+\s){0,3}(O|[BIS]-\S+)\s*$|####\[", line))


def _corpus_texts(name: Path, lines: Iterable[tuple[int, str]], limit: int) -> Iterator[Input]:
    settings = ReadingSettings(empty_texts="keep", unchanged_guesses="keep")
    documents = read_corpus(name, settings, "`relook convert --{}`", lines).documents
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
