"""Any supported corpus file to documents."""

from pathlib import Path

from relook.corpus.columns import read_columns
from relook.document import Document
from relook.lines import read_lines


def read_corpus(
    path: Path, encoding: str = "utf-8", setting: str = "data.encoding"
) -> list[Document]:
    return read_columns(list(read_lines(path, encoding, setting)), path)
