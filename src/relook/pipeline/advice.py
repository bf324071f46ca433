"""What to tell the user when a run ends."""

import shlex
import sys
from pathlib import Path

from relook.pipeline import layout
from relook.settings import Settings
from relook.storage import read_documents


def what_next(settings: Settings) -> str:
    labelled = [document.text for document in read_documents(layout.DEV) if document.entities]
    typable = (text for text in labelled if len(text) < 100 and text.isprintable())
    sentence = shlex.quote(next(typable, "Your own sentence."))
    program = Path(sys.argv[0])  # After `make run`, .venv/bin is not on the user's PATH.
    command = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else "relook"
    lines = [
        f"The model is in {layout.MODEL}, the report in {layout.REPORT}. Next, try:",
        f"  echo {sentence} | {command} predict {layout.MODEL}",
    ]
    if Path(settings.data.train).parent == layout.EXAMPLE:
        lines.insert(
            0, "The example is invented so that knowledge helps: its scores prove nothing."
        )
    return "\n".join(lines)
