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
    knowledge, plan = settings.knowledge, read_json(layout.PLAN / "index.json")
    built = build_index(
        read_entries(knowledge),
        layout.INDEX,
        knowledge,
        knowledge_digest(knowledge, plan["files"].values()),
        live=not sweep_point(),
        take_over=False,
        searched=not plan.get("lists_only"),  # By the plan, so that a first training indexes anew.
    )
    say(f"knowledge: {built}")
