"""Index the knowledge files, one document a subject."""

from relook.knowledge.base import read_subjects
from relook.knowledge.embedded import build_index
from relook.pipeline import layout
from relook.progress import say
from relook.settings import Settings


def main(settings: Settings) -> None:
    count = build_index(read_subjects(settings.knowledge), layout.INDEX)
    say(f"knowledge: {count:,} subjects")
