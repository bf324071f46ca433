"""Predictions as a file of JSON lines, CSV or Parquet. No more than a batch is ever in memory."""

import csv
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from relook.chunks import in_chunks
from relook.display.tables import storable
from relook.errors import RelookError
from relook.io import read_records, replacing_file, to_json

Record = dict[str, Any]

_PREDICTED = ("text", "entities", "relations", "fallback")
_ENTITY = {"start": int, "end": int, "label": str, "text": str, "score": float}
_ENTITY |= {"id": str, "name": str}
_RELATION = {"head": int, "tail": int, "label": str, "score": float}
# A spreadsheet would run these. A plain number is harmless, and should stay a number.
_FORMULA = re.compile(r"(?![-+]\d+([.,]\d+)?\Z)(\s*[-+=@＝＋－＠]|[\t\r])")
# Each row repeats its text, so a long one is shown only around the entity.
_WHOLE_CHARACTERS, _CONTEXT_CHARACTERS = 2000, 100
_CHARACTERS_A_ROW_GROUP = 1_000_000


@contextmanager
def result_file(out: Path, *, explain: bool) -> Iterator[TextIO]:
    """Takes JSON lines. `out` is replaced only if the block succeeds."""
    suffix = out.suffix.lower()
    if suffix not in (".jsonl", ".ndjson", *_CONVERTERS) or out.is_dir():
        raise RelookError(f"{out}: --out should be a file that ends in .jsonl, .csv or .parquet.")
    if explain and suffix == ".csv":
        raise RelookError(f"{out}: CSV cannot hold explanations. Write .jsonl or .parquet.")
    with (
        replacing_file(out) as draft,
        # Beside the result, since the system's temporary folder may be held in memory.
        tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as folder,
    ):
        lines = Path(folder, "lines")
        with lines.open("w", encoding="utf-8") as file:
            yield file
        # A table's columns are known only after the last record.
        _CONVERTERS.get(suffix, Path.replace)(lines, draft)


def _kept_columns(lines: Path) -> dict[str, type]:
    """The input's own keys, each with the type that all its values share, or else `str`."""
    seen = defaultdict[str, set[type]](set)
    for record in read_records(lines):
        for key, value in record.items():
            exact = not isinstance(value, int) or abs(value) < 2**63
            seen[key] |= set() if value is None else {type(value) if exact else str}
    plain: dict[frozenset[type], type] = {frozenset([one]): one for one in (bool, int, float)}
    return {k: plain.get(frozenset(kinds), str) for k, kinds in seen.items() if k not in _PREDICTED}


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    return storable(value) if isinstance(value, str) else to_json(value)


def _to_csv(lines: Path, out: Path) -> None:
    kept = list(_kept_columns(lines))
    own = ["text", *(f"entity_{field}" for field in _ENTITY), "relations", "fallback"]
    headings = [f"input_{name}" if name in ("text_number", *own) else name for name in kept]
    with out.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM.
        writer = csv.writer(file)
        writer.writerow(map(_cell, ["text_number", *headings, *own]))
        for number, record in enumerate(read_records(lines), 1):
            for row in _entity_rows(record):
                writer.writerow(map(_cell, [number, *map(record.get, kept), *row]))


def _entity_rows(record: Record) -> Iterator[list[Any]]:
    """A text with no entity has a row too."""
    text, related = record["text"], defaultdict(list)
    entities: list[Record] = record["entities"]
    for link in record.get("relations", []):
        related[link["head"]].append(f"{link['label']}: {entities[link['tail']]['text']}")
    margin = len(text) if len(text) <= _WHOLE_CHARACTERS else _CONTEXT_CHARACTERS
    for number, entity in enumerate(entities or [{}]):
        start, end = max(entity.get("start", 0) - margin, 0), entity.get("end", 0) + margin
        shown = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
        yield [shown, *map(entity.get, _ENTITY), "\n".join(related[number]), record.get("fallback")]


def _cell(value: Any) -> str:
    text = _as_text(value) or ""
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text


def _to_parquet(lines: Path, out: Path) -> None:
    import pyarrow as arrow  # Slow to import.
    from pyarrow import parquet

    types = {str: arrow.string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}

    def fields(kinds: dict[str, type]) -> list[tuple[str, Any]]:
        return [(storable(name), types[kind]) for name, kind in kinds.items()]

    def typed(record: Record, kinds: dict[str, type]) -> Record:
        return {
            storable(name): _as_text(record.get(name)) if kind is str else record.get(name)
            for name, kind in kinds.items()
        }

    flat = _kept_columns(lines) | {"text": str, "fallback": str}
    nested = {"entities": _ENTITY, "relations": _RELATION}
    lists = [(name, arrow.list_(arrow.struct(fields(kinds)))) for name, kinds in nested.items()]
    schema = arrow.schema(fields(flat) + lists)

    def row(record: Record) -> Record:
        lists = {key: [typed(one, nested[key]) for one in record.get(key, [])] for key in nested}
        return typed(record, flat) | lists

    with parquet.ParquetWriter(out, schema) as writer, lines.open(encoding="utf-8") as file:
        for group in in_chunks(file, _CHARACTERS_A_ROW_GROUP):
            rows = [row(json.loads(line)) for line in group]
            writer.write_table(arrow.Table.from_pylist(rows, schema))


_CONVERTERS: dict[str, Callable[[Path, Path], Any]] = {".csv": _to_csv, ".parquet": _to_parquet}
