"""Index the knowledge files, one document an entry, here or on a server."""

from relook.io import read_json
from relook.knowledge.folder import build_index
from relook.knowledge.readers.files import read_entries
from relook.pipeline import layout
from relook.pipeline.experiment import sweep_point
from relook.pipeline.fingerprints import knowledge_digest
from relook.progress import say
from relook.settings import Settings


def main(settings: Settings) -> None:
    knowledge, files = settings.knowledge, read_json(layout.PLAN / "index.json")["files"]
    digest = knowledge_digest(knowledge, files.values())
    entries, live = read_entries(knowledge), not sweep_point()
    built = build_index(entries, layout.INDEX, knowledge, digest, live=live, take_over=False)
    say(f"knowledge: {built}")
