"""`relook predict`: texts in, records out, as they come."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import (
    AbstractContextManager,
    closing,
    nullcontext,
    redirect_stdout,
)
from pathlib import Path
from threading import Condition, Thread
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

import relook
from relook.cli import options
from relook.corpus.prediction_inputs import PredictionInputs
from relook.corpus.unlabelled import Input
from relook.display.result_files import result_file
from relook.errors import RelookError, warn
from relook.io import to_json
from relook.lines import STANDARD_INPUT
from relook.progress import progress_bar

if TYPE_CHECKING:
    from relook.inference.cluster import Answered

_BAD_INPUT, _OUTAGE = 1, 3
_CHARACTERS_A_TASK = 200_000
# They would speak of entities that are now replaced.
_OUTDATED = ("relations", "fallback", "explanations")


def predict(
    model: Path,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT]...", help="Files or folders. - is standard input."),
    ] = None,
    text_key: Annotated[
        str | None, typer.Option(help="The table's column, or the JSON key, that holds the text.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .jsonl, .csv or .parquet file.")] = None,
    encoding: options.Encoding = "utf-8",
    kind: options.InputKind = "auto",
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each unsure span's story.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster: HOST:PORT, or auto.")
    ] = None,
) -> None:
    """Find entities and relations in text lines, JSON lines, a folder's files or a table's column.

    A bad line or file is reported and the rest go on; the exit code is then 1. It is 3 if the
    knowledge source was down, so that some texts got only the first look.
    """
    from relook.inference.cluster import answered, answered_on_ray

    encoding = options.reading(encoding).encoding
    sources = sources or [STANDARD_INPUT]
    _check_paths(sources, out)
    # Standard output is taken now, since a progress bar would divert it.
    with result_file(out, explain=explain) if out else nullcontext(sys.stdout) as file:
        extractor = relook.load(model)
        inputs = PredictionInputs(sources, encoding, kind, text_key, extractor.max_characters)
        watched = out is not None or (sys.stderr.isatty() and not file.isatty())
        if ray is None:
            batches = _as_they_come(inputs, 8 * extractor.batch_characters)
            answers = (answered(extractor, batch, explain) for batch in batches)
        else:
            batches = _in_batches(inputs, _CHARACTERS_A_TASK)
            answers = answered_on_ray(ray, extractor, batches, explain)
        # Ray prints its notices, such as a worker's death, where the results go.
        with _progress(inputs, watched) as advance, redirect_stdout(sys.stderr), closing(answers):
            code = _write(answers, file, advance)
    raise typer.Exit(code)


def _check_paths(sources: list[Path], out: Path | None) -> None:
    for source in sources:
        if source != STANDARD_INPUT and not source.exists():
            raise RelookError(f"{source}: cannot be read (no such file or folder). Check the path.")
        if out and out.resolve().is_relative_to(source.resolve()):
            raise RelookError(f"{out} is, or lies in, the input {source}. Choose another --out.")


def _progress(
    inputs: PredictionInputs, watched: bool
) -> AbstractContextManager[Callable[[int], None]]:
    """The inputs are read once more for the bar's total, which a pipe does not allow."""
    if not (watched and all(path.is_file() or path.is_dir() for path in inputs.sources)):
        return nullcontext(lambda amount: None)
    return progress_bar("predict", total=sum(map(_size, inputs)))


def _write(answers: Iterable["Answered"], file: TextIO, advance: Callable[[int], None]) -> int:
    """Gives the exit code."""
    failed = fell_back = answered = False
    for batch, documents in answers:
        records = [record for record in batch if isinstance(record, dict)]
        for record, document in zip(records, documents, strict=True):
            kept = {key: value for key, value in record.items() if key not in _OUTDATED}
            print(to_json(kept | document.to_dict()), file=file)
            answered = True
            if document.fallback and not fell_back:
                warn(f"records marked `fallback` got the {document.fallback}")
                fell_back = True
        file.flush()
        for error in batch:
            if isinstance(error, RelookError):
                print(f"error: {error}", file=sys.stderr)
                failed = True
        advance(sum(map(_size, batch)))
    if failed and not answered:
        raise typer.Exit(_BAD_INPUT)  # So that an earlier result is not replaced by nothing.
    return _BAD_INPUT if failed else _OUTAGE if fell_back else 0


def _size(item: Input) -> int:
    """In characters, with some for what even an empty record costs."""
    return 50 + (len(item["text"]) if isinstance(item, dict) else 0)


def _in_batches(inputs: Iterable[Input], characters: int) -> Iterator[list[Input]]:
    batch, size = [], 0
    for item in inputs:
        batch.append(item)
        if (size := size + _size(item)) >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_they_come(inputs: Iterable[Input], characters: int) -> Iterator[list[Input]]:
    """Batches of whatever has arrived, so that a slow pipe is answered line by line."""
    changed = Condition()
    waiting: list[Input] = []
    ending: list[Exception | None] = []
    size = 0

    def read() -> None:
        nonlocal size
        failure = None
        try:
            for item in inputs:
                with changed:
                    while size >= characters:
                        changed.wait()
                    waiting.append(item)
                    size += _size(item)
                    changed.notify()
        except Exception as error:
            failure = error
        with changed:
            ending.append(failure)
            changed.notify()

    Thread(target=read, daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: waiting or ending)
            batch, waiting[:], size = waiting[:], [], 0
            changed.notify()
        if not batch:
            break
        yield batch
    if ending[0]:
        raise ending[0]
