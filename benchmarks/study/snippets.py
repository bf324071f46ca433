"""Web search results that were recorded for WNUT-17, as one knowledge file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from relook.io import write_records
from relook.lines import read_lines

_OPENING, _MARK = "<EOS>", " B-X"


def pool_snippets(files: Iterable[Path], pooled: Path) -> None:
    """Which sentence a snippet was found for gives away labels, so not even their order is kept."""
    snippets = sorted({snippet for file in files for snippet in _snippets(file)})
    parts = (snippet.partition(" - ") for snippet in snippets)
    write_records(pooled, ({"title": title, "text": text} for title, _, text in parts))


def _snippets(file: Path) -> Iterator[str]:
    """The sentences' own lines, which hold the labels, have a tab in place of the mark."""
    lines = (line for _, line in read_lines(file, "utf-8", "the benchmark"))
    tokens = (line.removesuffix(_MARK) for line in lines if line.endswith(_MARK))
    return filter(None, map(str.strip, " ".join(tokens).split(_OPENING)))
