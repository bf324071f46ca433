"""Unlabelled input: text lines, or JSON lines with a `text`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from relook.errors import RelookError
from relook.json_lines import parse_json
from relook.lines import STANDARD_INPUT, check_decoded, numbered_lines, open_text
from relook.text.chunks import size_problem

# Broken JSON and arrays too, so that they are reported and not tagged as text.
_JSON_OPENING = re.compile(r"""\s*+\[?\s*\{\s*["'}]""")

InputFormat = Literal["auto", "text", "jsonl"]
# A record with a `text`, or why a line is not one.
Input = dict[str, Any] | RelookError


def read_inputs(source: Path, encoding: str, kind: InputFormat, limit: int) -> Iterator[Input]:
    """The first line that is not empty settles whether the input is text or JSON."""
    name = "standard input" if source == STANDARD_INPUT else source
    is_json = None if kind == "auto" else kind == "jsonl"
    held_back: list[str] = []
    with open_text(source, encoding, "--encoding") as file:
        for number, line in numbered_lines(file, name):
            if is_json is None and line.strip():
                is_json = bool(_JSON_OPENING.match(line)) or ".json" in source.name.lower()
                yield from ({"text": text} for text in ([] if is_json else held_back))
            if is_json is None:
                held_back.append(line)
            elif line.strip() or not is_json:
                try:
                    check_decoded(line, name, number, encoding, "--encoding")
                    yield _record(line, is_json, f"{name}, line {number}", limit)
                except RelookError as error:
                    yield error
    yield from ({"text": text} for text in (held_back if is_json is None else []))


def _record(line: str, is_json: bool, place: str, limit: int) -> dict[str, Any]:
    record = parse_json(line, place) if is_json else {"text": line}
    if not isinstance(record, dict) or not isinstance(record.get("text"), str):
        raise RelookError(f'{place}: the record has no "text" that is a string. Add one.')
    if problem := size_problem(record["text"], limit):
        raise RelookError(f"{place}: {problem}")
    return record
