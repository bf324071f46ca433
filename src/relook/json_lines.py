"""Users' JSON, with errors that say where it is wrong."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from relook.errors import RelookError

Shape = TypeVar("Shape", bound=BaseModel)


def looks_like_json_object(line: str) -> bool:
    """True for broken JSON too, so that it is reported and not taken for text."""
    opening = "".join(line[:200].split())
    return opening.startswith('{"') or opening == "{}"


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


def as_shape(shape: type[Shape], record: Any, place: str) -> Shape:
    try:
        return shape.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the record"
        if fault["type"] == "missing":
            raise RelookError(f"{place}: {key} is missing. Add it.") from error
        expected = "should be an object" if fault["type"] == "model_type" else fault["msg"]
        raise RelookError(
            f"{place}: {key} is {repr(fault['input'])[:60]}: {expected.removeprefix('Input ')}."
        ) from error
