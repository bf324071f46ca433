"""`relook predict`: lines in, JSON lines out, as they come."""

import sys
from collections.abc import Iterator
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Annotated

import typer

import relook
from relook.cli import options
from relook.corpus.unlabelled import Input, read_inputs
from relook.errors import RelookError, warn
from relook.io import to_json
from relook.lines import STANDARD_INPUT

_MAX_BATCH = 256
_BAD_INPUT, _OUTAGE = 1, 3
# They would speak of entities that are now replaced.
_OUTDATED = ("relations", "fallback", "explanations")


def predict(
    model: Path,
    source: Annotated[
        Path, typer.Argument(metavar="[INPUT]", help="- is standard input.")
    ] = STANDARD_INPUT,
    encoding: options.Encoding = "utf-8",
    kind: options.InputKind = "auto",
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each unsure span's story.")
    ] = False,
) -> None:
    """Find entities and relations in text lines, or in JSON lines with a `text`.

    A bad line is reported and the rest go on; the exit code is then 1. It is 3 if the knowledge
    source was down, so that some texts got only the first look.
    """
    encoding = options.reading(encoding).encoding
    extractor = relook.load(model)
    failed = warned = False
    for batch in _as_they_come(read_inputs(source, encoding, kind, extractor.max_characters)):
        records = [record for record in batch if isinstance(record, dict)]
        documents = extractor.predict([record["text"] for record in records], explain=explain)
        for record, document in zip(records, documents, strict=True):
            kept = {key: value for key, value in record.items() if key not in _OUTDATED}
            print(to_json(kept | document.to_dict()))
            if document.fallback and not warned:
                warn(f"records marked `fallback` got the {document.fallback}")
                warned = True
        sys.stdout.flush()
        for error in batch:
            if isinstance(error, RelookError):
                print(f"error: {error}", file=sys.stderr)
                failed = True
    raise typer.Exit(_BAD_INPUT if failed else _OUTAGE if warned else 0)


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
