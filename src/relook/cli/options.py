"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from relook.corpus.unlabelled import InputFormat
from relook.json_lines import as_shape
from relook.settings import CorpusFormat, KeepOrDrop, OffsetUnit, ReadingSettings

Encoding = Annotated[str, typer.Option(help="The input's encoding, such as gbk.")]
InputKind = Annotated[InputFormat, typer.Option("--format", help="If the first line misleads.")]
_Column = Annotated[int | None, typer.Option(min=1, help="In a column file, from 1.")]


def reading(
    encoding: Encoding = "utf-8",
    kind: Annotated[
        CorpusFormat, typer.Option("--format", help="If the content misleads.")
    ] = "auto",
    offsets: Annotated[OffsetUnit, typer.Option(help="What the corpus's offsets count.")] = "auto",
    token_column: _Column = None,
    tag_column: _Column = None,
    tag_names: Annotated[
        str | None, typer.Option(help="For numbered tags: O,B-PER,I-PER,...")
    ] = None,
    empty_texts: Annotated[KeepOrDrop, typer.Option(help="Texts with no entities.")] = "auto",
    unchanged_guesses: Annotated[
        KeepOrDrop, typer.Option(help="Tasks of `review` that doccano gives back as they were.")
    ] = "auto",
) -> ReadingSettings:
    """These parameters are the options of every command that reads a corpus."""
    options = {
        "encoding": encoding,
        "format": kind,
        "offsets": offsets,
        "token_column": token_column,
        "tag_column": tag_column,
        "tag_names": [name.strip() for name in tag_names.split(",")] if tag_names else None,
        "empty_texts": empty_texts,
        "unchanged_guesses": unchanged_guesses,
    }
    return as_shape(ReadingSettings, options, "the command line")


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command those options in place of its parameter `reading`. Typer has no groups."""
    shared = signature(reading).parameters
    own = [p for name, p in signature(command).parameters.items() if name != "reading"]

    @wraps(command)
    def run(**values: Any) -> None:
        settings = reading(**{name: values.pop(name) for name in shared})
        command(**values, reading=settings)

    parameters = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in (*own, *shared.values())]
    vars(run)["__signature__"] = Signature(parameters)
    return run
