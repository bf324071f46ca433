"""Several knowledge files as one base."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from relook.knowledge.files import read_statements
from relook.knowledge.subjects import Subject, gather
from relook.settings import KnowledgeSettings


def read_subjects(settings: KnowledgeSettings, setting: str = "knowledge.{}") -> Iterator[Subject]:
    """Facts of one title merge, whichever files they come from."""
    files = (
        read_statements(Path(name), kind=settings.format, encoding=settings.encoding, setting=setting)
        for name in settings.files
    )
    return gather(chain.from_iterable(files))
