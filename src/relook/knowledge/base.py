"""Several knowledge files as one base."""

from collections.abc import Iterator
from pathlib import Path

from relook.errors import RelookError
from relook.knowledge.columns import Column, chosen
from relook.knowledge.entries import Entry, Statement, gather
from relook.knowledge.files import Part, read_parts, read_statements
from relook.knowledge.headings import plain
from relook.settings import KnowledgeSettings

_MEANINGS = {
    "fact": "a fact",
    "list": "names of this type",
    "alias": "aliases",
    "row number": "row numbers, left out",
    "frequency": "frequencies, left out",
    "no heading": "no heading, left out",
}


def all_statements(
    settings: KnowledgeSettings, setting: str = "knowledge.{}"
) -> Iterator[Statement]:
    """Row by row, so that a caller can stop early."""
    for name in settings.files:
        yield from read_statements(Path(name), settings, setting=setting)


def read_entries(settings: KnowledgeSettings, setting: str = "knowledge.{}") -> Iterator[Entry]:
    """The rows of one entry merge, whichever files they come from."""
    return gather(part.rows for part in _parts(settings, setting))


def describe_files(settings: KnowledgeSettings) -> Iterator[str]:
    """How each column of each file and sheet is understood, from its first rows."""
    for part in _parts(settings, "knowledge.{}"):
        yield f"{part.place}:"
        for number, column in enumerate(part.columns, 1):
            if column.heading or column.role != "no heading":
                yield f"  {column.heading or f'column {number}'}: {_meaning(column)}"
        if part.sheet_type:
            yield f"  The sheet's name: the type, {part.sheet_type}"
        if entry := next(part.rows, None):
            details = "; ".join(filter(None, [entry.id and f"id {entry.id}", entry.text]))
            example = " ".join(f"{entry.title} ({details})".removesuffix(" ()").split())
            yield f"  For example: {example[:200]}{'...' * (len(example) > 200)}"


def _meaning(column: Column) -> str:
    if column == Column("", "type"):
        return "type, if there is one and it is no number"
    return _MEANINGS.get(column.role, column.role) + ", also parted by commas" * column.commas


def _parts(settings: KnowledgeSettings, setting: str) -> Iterator[Part]:
    """A heading in `knowledge.columns` may be missing from some files, but not from all."""
    found: dict[str | int, str] = {}
    for name in settings.files:
        for part in read_parts(Path(name), settings, setting):
            for number, column in enumerate(part.columns, 1):
                found |= {number: "", plain(column.heading): column.heading}
            yield part
    for key, _ in chosen(settings.columns) if settings.files else []:
        if key not in found and plain(str(key)) not in found:
            headings = ", ".join(filter(None, found.values()))
            raise RelookError(
                f"{', '.join(settings.files)}: knowledge.columns names the column {key!r}, which "
                f"is not among the headings ({headings}). Correct it."
            )
