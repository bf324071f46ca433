"""Users' JSON, with errors that say where it is wrong."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from relook.errors import RelookError
from relook.lines import Line, line_error, without_ends

Shape = TypeVar("Shape", bound=BaseModel)
# A JSON value, and where in its file it stands.
Placed = tuple[str, Any]
_FIRST_KEY = re.compile(r'\s*+\[?\s*\{\s*"[^"]*"\s*:')
# spaCy's `["text", {...}]`, on a line or in an array.
_PAIR = re.compile(r'\s*+\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*\{')
_PAIRS = re.compile(r'\s*+\[\s*\[\s*"')


def looks_like_json_object(line: str) -> bool:
    """True for broken JSON too, so that it is reported and not taken for text."""
    opening = "".join(line[:200].split())
    return opening.startswith('{"') or opening == "{}"


def holds_json(opening: Sequence[Line], path: Path) -> bool:
    """Whether a file that opens with these lines is JSON, as lines or as one value."""
    filled = [(number, line[:200]) for number, line in opening if line.strip()][:5]
    for skipped, (number, line) in enumerate(filled):
        rest = "".join(text for _, text in filled[skipped:])
        if skipped == 0 and (looks_like_json_object(line) or line.strip() in ("[", "[]")):
            return True
        if skipped == 0 and (_PAIRS.match(rest) or _PAIR.match(dict(opening)[number])):
            return True
        if _FIRST_KEY.match(rest):
            if skipped:
                raise line_error(path, number, "JSON starts here. Remove the lines above it.")
            return True
    return False


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        spot = f"line {error.lineno}, " * ("\n" in text) + f"column {error.colno}"
        raise RelookError(f"{place}: not valid JSON ({error.msg}: {spot}). Correct it.") from error
    except (RecursionError, ValueError) as error:
        raise RelookError(
            f"{place}: the JSON is nested too deeply, or holds a huge number. Simplify it."
        ) from error


def json_values(lines: Iterable[Line], path: str) -> list[Placed]:
    """The records of a file of JSON lines, or of one JSON array."""
    filled = [(number, line) for number, line in without_ends(lines) if line.strip()]
    if not filled or looks_like_json_object(filled[0][1]) or _PAIR.match(filled[0][1]):
        places = ((f"{path}, line {number}", line) for number, line in filled)
        return [(place, parse_json(line, place)) for place, line in places]
    numbered = dict(filled)  # Empty lines go back in, so that an error's line is right.
    whole = parse_json("\n".join(numbered.get(n + 1, "") for n in range(filled[-1][0])), path)
    records = whole if isinstance(whole, list) else [whole]
    return [(f"{path}, record {number}", record) for number, record in enumerate(records, 1)]


def as_shape(shape: type[Shape], record: Any, place: str) -> Shape:
    try:
        return shape.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the record"
        if fault["type"] == "missing":
            raise RelookError(f"{place}: {key} is missing. Add it.") from error
        expected = "should be an object" if fault["type"] == "model_type" else fault["msg"]
        raise RelookError(f"{place}: {describe_fault(key, fault['input'], expected)}") from error


def describe_fault(key: str, value: Any, message: str) -> str:
    """An address or a whole section is not repeated: it may hold a password."""
    expected = message.removeprefix("Input ").removeprefix("Value error, ")
    if key.endswith(("url", "uri")):
        return f"{key} {expected}."
    if isinstance(value, dict) and message.startswith("Value error"):
        return f"{key} {expected}."
    return f"{key} is {repr(value)[:60]}: {expected}."
