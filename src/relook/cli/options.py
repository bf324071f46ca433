"""Options that several commands share."""

from typing import Annotated

import typer

from relook.corpus.unlabelled import InputFormat
from relook.json_lines import as_shape
from relook.settings import CorpusFormat, KeepOrDrop, OffsetUnit, ReadingSettings

Encoding = Annotated[str, typer.Option(help="The input's encoding, such as gbk.")]
Format = Annotated[CorpusFormat, typer.Option("--format", help="If the content misleads.")]
InputKind = Annotated[InputFormat, typer.Option("--format", help="If the first line misleads.")]
Offsets = Annotated[OffsetUnit, typer.Option(help="What the corpus's offsets count.")]
TokenColumn = Annotated[int | None, typer.Option(min=1, help="In a column file, from 1.")]
TagColumn = Annotated[int | None, typer.Option(min=1, help="In a column file, from 1.")]
TagNames = Annotated[str | None, typer.Option(help="For numbered tags: O,B-PER,I-PER,...")]
EmptyTexts = Annotated[KeepOrDrop, typer.Option(help="Texts with no entities.")]
UnchangedGuesses = Annotated[
    KeepOrDrop, typer.Option(help="Tasks of `review` that doccano gives back as they were.")
]


def reading(
    encoding: str,
    kind: CorpusFormat = "auto",
    offsets: OffsetUnit = "auto",
    token_column: int | None = None,
    tag_column: int | None = None,
    tag_names: str | None = None,
    empty_texts: KeepOrDrop = "auto",
    unchanged_guesses: KeepOrDrop = "auto",
) -> ReadingSettings:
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
