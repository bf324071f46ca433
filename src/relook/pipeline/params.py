"""Reading and changing `params.yaml`, with messages that name the line and the remedy."""

import difflib
import io
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.error import YAMLError

from relook.errors import RelookError
from relook.json_lines import describe_fault
from relook.lines import line_error, read_lines
from relook.settings import Section, Settings


def read_yaml(path: Path, *, to_edit: bool = False) -> Any:
    """YAML 1.2, as DVC reads it: `5e-5` is a number and a repeated key is an error.

    Without `to_edit`, callers share the result.
    """
    text = "\n".join(line for _, line in read_lines(path, "utf-8", "your editor"))
    try:
        return (_parse if to_edit else _parse_once)(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"not valid YAML ({getattr(error, 'problem', error)}). Correct it."
        raise line_error(path, mark.line + 1 if mark else 1, problem) from error


def _parse(text: str) -> Any:
    return _yaml().load(text)


# Each stage reads the same files several times, and parsing them is much of its start.
_parse_once = cache(_parse)


def read_settings(path: Path) -> Settings:
    written = read_yaml(path)
    try:
        return Settings.model_validate(written)
    except ValidationError as error:
        location, problem = _fault(error)
        raise line_error(path, _line_of(written, location), problem) from error


def check_settings(text: str, origin: str) -> Settings:
    try:
        return Settings.model_validate(YAML().load(text))
    except ValidationError as error:
        raise RelookError(f"{origin}: {_fault(error)[1]}") from error


def changed_params(path: Path, changes: Mapping[str, Any]) -> str:
    """The file's text, with new values under dotted keys. Its comments stay."""
    params = read_yaml(path, to_edit=True)
    for key, value in changes.items():
        if key not in setting_keys():
            raise RelookError(f"unknown setting {key}. Did you mean {_nearest_key(key)}?")
        *sections, name = key.split(".")
        section = reduce(lambda outer, inner: outer.setdefault(inner, {}), sections, params)
        if name not in section or section[name] != value:  # Untouched values keep their spelling.
            section[name] = _on_one_line(value)
    return yaml_text(params)


def _on_one_line(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    written = CommentedSeq(value)
    written.fa.set_flow_style()
    return written


def yaml_text(content: Any) -> str:
    text = io.StringIO()
    _yaml().dump(content, text)
    return text.getvalue()


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def value_at(values: Mapping[str, Any], key: str) -> Any:
    """What a dotted key names."""
    return reduce(getitem, key.split("."), values)


def parse_grid(arguments: Sequence[str]) -> dict[str, list[Any]]:
    """`seed=1,2` and `folds=[0,1],[0,1,2]`: a setting, and its values as in YAML."""
    grid = {}
    for argument in arguments:
        key, _, values = (part.strip() for part in argument.partition("="))
        if key in grid:
            raise RelookError(f"the grid has {key} twice. Give all its values at once: {key}=A,B.")
        try:
            grid[key] = YAML(typ="safe", pure=True).load(f"[{values}]")
        except (YAMLError, RecursionError):
            grid[key] = []
        if not grid[key] or not isinstance(grid[key], list):
            raise RelookError(f"cannot read the values of {key}. Write them as in seed=1,2,3.")
    return grid


def _fault(error: ValidationError) -> tuple[tuple[int | str, ...], str]:
    # A misspelt key also makes the right one missing; the misspelling is the cause.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"])) or "the file"
    if fault["type"] == "extra_forbidden":
        problem = f"unknown setting {key}. Did you mean {_nearest_key(key)}?"
    elif fault["type"] == "missing":
        problem = f"{key} is missing. Add it."
    elif fault["type"] == "model_type":
        problem = f"{key} should hold settings, as indented `name: value` lines."
    else:
        problem = describe_fault(key, fault["input"], fault["msg"])
    return fault["loc"], problem


def setting_keys(section: type[Section] = Settings) -> list[str]:
    """Every dotted key, sections included."""
    keys = []
    for name, field in section.model_fields.items():
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            keys += [f"{name}.{key}" for key in setting_keys(field.annotation)]
    return keys


def _nearest_key(key: str) -> str:
    return difflib.get_close_matches(key.lower(), setting_keys(), n=1, cutoff=0)[0]


def _line_of(node: Any, location: tuple[int | str, ...]) -> int:
    line = 0
    for key in location:
        if not isinstance(node, dict) or key not in dict(node.non_merged_items()):  # type: ignore[attr-defined]
            break
        line, node = node.lc.key(key)[0], node[key]  # type: ignore[attr-defined]
    return line + 1
