"""Several knowledge files as one base."""

from collections.abc import Iterator
from pathlib import Path

from relook.knowledge.entries import Entry, Statement, gather
from relook.knowledge.files import read_statements
from relook.settings import KnowledgeSettings


def all_statements(
    settings: KnowledgeSettings, setting: str = "knowledge.{}"
) -> Iterator[Statement]:
    for name in settings.files:
        yield from read_statements(
            Path(name), kind=settings.format, encoding=settings.encoding, setting=setting
        )


def read_entries(settings: KnowledgeSettings, setting: str = "knowledge.{}") -> Iterator[Entry]:
    """Facts of one title merge, whichever files they come from."""
    return gather(all_statements(settings, setting))
