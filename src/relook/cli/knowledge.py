"""Commands that read, index and search knowledge."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from relook.cli import options
from relook.json_lines import as_shape
from relook.knowledge.base import read_subjects
from relook.knowledge.subjects import Subject
from relook.settings import KnowledgeFormat, KnowledgeSettings
from relook.storage import to_json

app = typer.Typer(help="Knowledge bases.", no_args_is_help=True)

Format = Annotated[KnowledgeFormat, typer.Option("--format", help="If the content misleads.")]


@app.command()
def convert(files: list[Path], encoding: options.Encoding = "utf-8", kind: Format = "auto") -> None:
    """Print the files' subjects as JSON lines."""
    for subject in _subjects(files, encoding, kind):
        print(to_json({"title": subject.title, "facts": subject.facts}))


@app.command()
def index(
    files: list[Path],
    out: Annotated[Path, typer.Option(help="The folder for the index.")],
    encoding: options.Encoding = "utf-8",
    kind: Format = "auto",
) -> None:
    """Build an embedded index."""
    from relook.knowledge.embedded import build_index

    count = build_index(_subjects(files, encoding, kind), out.resolve())
    print(f"{count:,} subjects in {out}")


@app.command(context_settings={"ignore_unknown_options": True})
def search(
    directory: Path,
    query: Annotated[str, typer.Argument(help="Literal text.")],
    hits: Annotated[int, typer.Option(min=1, max=100)] = 3,
) -> None:
    """Print an index's best hits as JSON lines."""
    from relook.knowledge.embedded import EmbeddedIndex

    for hit in EmbeddedIndex(directory).search([query], hits)[0]:
        print(to_json(asdict(hit)))


def _subjects(files: list[Path], encoding: str, kind: KnowledgeFormat) -> Iterator[Subject]:
    given = {"files": list(map(str, files)), "encoding": encoding, "format": kind}
    return read_subjects(as_shape(KnowledgeSettings, given, "the command line"), "--{}")
