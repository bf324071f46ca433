"""What to tell the user when a run ends."""

import shlex
import shutil
import sysconfig
from pathlib import Path

from relook.display.scoreboard import score_table
from relook.io import read_documents, read_json
from relook.pipeline import layout

# Set by `relook run`, which prints the summary itself, below DVC's closing lines.
PRINTED_LATER = "_RELOOK_SUMMARY_PRINTED_LATER"


def summary() -> str:
    run = read_json(layout.RUN)
    lines = ["", score_table(run, read_json(layout.TUNING))]
    if run["params"]["data"]["train"] == str(layout.EXAMPLE / "train.conll"):
        lines.append("The example is invented so that knowledge helps: its scores prove nothing.")
    labelled = [document.text for document in read_documents(layout.DEV) if document.entities]
    typable = (text for text in labelled if len(text) < 100 and text.isprintable())
    sentence = shlex.quote(next(typable, "Your own sentence."))
    lines.append(f"The model is in {layout.MODEL}, the report in {layout.REPORT}. Next, try:")
    return "\n".join([*lines, f"  echo {sentence} | {_command()} predict {layout.MODEL}"])


def _command() -> str:
    """After `make run`, Relook is not on the user's PATH."""
    script = Path(sysconfig.get_path("scripts"), "relook")
    return "relook" if shutil.which("relook") else shlex.quote(str(script))
