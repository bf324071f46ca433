"""`relook predict`: lines in, JSON lines out, as they come."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Annotated, Any, Literal

import typer

from relook.cli import options
from relook.errors import RelookError, warn
from relook.json_lines import parse_json
from relook.lines import STANDARD_INPUT, check_decoded, numbered_lines, open_text
from relook.storage import to_json
from relook.text.chunks import size_problem

_MAX_BATCH = 256
# Broken JSON and arrays too, so that they are reported and not tagged as text.
_JSON_OPENING = re.compile(r"""\s*+\[?\s*\{\s*["'}]""")

InputFormat = Literal["auto", "text", "jsonl"]
# A record with a `text`, or why a line is not one.
Input = dict[str, Any] | RelookError


def predict(
    model: Path,
    source: Annotated[
        Path, typer.Argument(metavar="[INPUT]", help="- is standard input.")
    ] = STANDARD_INPUT,
    encoding: options.Encoding = "utf-8",
    kind: Annotated[
        InputFormat, typer.Option("--format", help="If the first line misleads.")
    ] = "auto",
) -> None:
    """Find entities in text lines, or in JSON lines with a `text`.

    A bad line is reported and the rest go on; the exit code is then 1.
    """
    encoding = options.reading(encoding).encoding
    from relook.extractor.loading import load_looks

    looks = load_looks(model)
    failed = warned = False
    for batch in _as_they_come(_inputs(source, encoding, kind, looks.max_characters)):
        records = [record for record in batch if isinstance(record, dict)]
        for record, trace in zip(records, looks.trace(r["text"] for r in records), strict=True):
            record.pop("relations", None)  # They would point at entities that are now replaced.
            record.pop("fallback", None)
            print(to_json(record | trace.final.to_dict()))
            if trace.final.fallback and not warned:
                warn(f"records marked `fallback` got the {trace.final.fallback}")
                warned = True
        sys.stdout.flush()
        for error in batch:
            if isinstance(error, RelookError):
                print(f"error: {error}", file=sys.stderr)
                failed = True
    raise typer.Exit(int(failed))


def _inputs(source: Path, encoding: str, kind: InputFormat, limit: int) -> Iterator[Input]:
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


def _as_they_come(inputs: Iterator[Input]) -> Iterator[list[Input]]:
    """Batches of whatever has arrived, so that a slow pipe is answered line by line."""
    waiting: Queue[Input | Exception | None] = Queue(_MAX_BATCH)

    def read() -> None:
        try:
            for item in inputs:
                waiting.put(item)
        except Exception as error:
            waiting.put(error)
        waiting.put(None)

    Thread(target=read, daemon=True).start()
    batch: list[Input] = []
    while (item := waiting.get()) is not None:
        if not isinstance(item, dict | RelookError):
            raise item
        batch.append(item)
        if waiting.empty() or len(batch) == _MAX_BATCH:
            yield batch
            batch = []
    yield batch
