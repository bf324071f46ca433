"""`relook review` and `relook audit`."""

import sys
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from relook.cli import options
from relook.cli.inputs import InputFormat, read_inputs
from relook.errors import RelookError, warn
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.progress import progress_bar, say
from relook.storage import read_records, to_json

if TYPE_CHECKING:
    from relook.document import Document
    from relook.extractor.looks import Looks

Tool = Literal["label-studio", "doccano"]
# An input's own labels would stand in for the pre-filled ones, or for the corrected ones.
_LABEL_KEYS = {
    "entities",
    "relations",
    "label",
    "labels",
    "annotations",
    "explanations",
    "fallback",
}


def review(
    model: Path,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="- is standard input.")],
    to: Annotated[Tool, typer.Option(help="The annotation tool.", case_sensitive=False)],
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many tasks.")] = 100,
    names: Annotated[int, typer.Option(min=0, help="How many missing names to list.")] = 20,
    index: Annotated[Path | None, typer.Option(help="Other knowledge than the model's.")] = None,
    encoding: options.Encoding = "utf-8",
    kind: options.InputKind = "auto",
) -> None:
    """Write the texts that are most worth labelling as pre-filled tasks, the least sure first.

    Also list, on standard error, the most frequent unsure names that the knowledge lacks.
    """
    encoding = options.reading(encoding).encoding
    from relook.extractor.loading import load_looks
    from relook.feedback.gaps import UnsureNames
    from relook.feedback.ranking import distinct, uncertainty
    from relook.knowledge.folder import open_source
    from relook.text.chunks import in_chunks
    from relook.uncertainty.readings import first_look

    looks = load_looks(model)
    uses_knowledge = looks.second and looks.second.settings.retrieval
    knowledge = (
        open_source(index)
        if index
        else looks.second.source
        if looks.second and uses_knowledge
        else None
    )
    extras, copies, failed = _read(source, encoding, kind, looks.max_characters)
    doubt, unsure = {}, UnsureNames(looks.sample.threshold)
    with progress_bar("review", total=len(copies)) as advance:
        for chunk in in_chunks(copies):
            for text, reading in zip(
                chunk, first_look(looks.base, chunk, looks.sample), strict=True
            ):
                doubt[text] = uncertainty(reading)
                unsure.add(reading, copies[text])
            advance(len(chunk))
    chosen = list(islice(distinct(sorted(doubt, key=lambda text: -doubt[text])), limit))
    _write(to, looks, [trace.final for trace in looks.trace(chosen)], extras)
    say(f"{len(chosen):,} tasks from {copies.total():,} texts, without blanks and near-duplicates.")
    if names and knowledge is None:
        warn("the model has no knowledge. To list the names that some lacks, add --index.")
    elif names and knowledge:
        say("Unsure names that the knowledge lacks:")
        for missing in islice(unsure.missing_from(knowledge), names):
            print(to_json(missing), file=sys.stderr)
    raise typer.Exit(int(failed))


def audit(
    limit: Annotated[int, typer.Option(min=1, help="How many suspects.")] = 100,
) -> None:
    """List the entity labels in this workspace's training set that are most likely wrong."""
    from relook.feedback.audit import likeliest_mistakes

    files = [layout.guesses(fold) for fold in workspace_settings().folds]
    if not files:
        raise RelookError(f"{layout.PARAMS}: folds is empty, and an audit needs them. Add some.")
    if missing := [file for file in files if not file.is_file()]:
        raise RelookError(f"{missing[0]} is missing. Run `relook run sample` first.")
    for suspect in likeliest_mistakes((r for file in files for r in read_records(file)), limit):
        print(to_json(suspect.to_dict()))


def _read(
    source: Path, encoding: str, kind: InputFormat, limit: int
) -> tuple[dict[str, dict[str, Any]], Counter[str], bool]:
    """Each text's other keys, how often it occurs, and whether any line was bad."""
    extras: dict[str, dict[str, Any]] = {}
    copies, failed = Counter[str](), False
    for record in read_inputs(source, encoding, kind, limit):
        if isinstance(record, RelookError):
            print(f"error: {record}", file=sys.stderr)
            failed = True
        elif record["text"].strip():
            copies[record["text"]] += 1
            extras.setdefault(
                record["text"], {k: v for k, v in record.items() if k not in _LABEL_KEYS}
            )
    return extras, copies, failed


def _write(
    to: Tool, looks: "Looks", documents: list["Document"], extras: dict[str, dict[str, Any]]
) -> None:
    from relook.feedback.tasks import doccano_task, label_studio_config, label_studio_task

    relations = looks.base.relation_labels
    if fallback := next(filter(None, (document.fallback for document in documents)), None):
        warn(f"some tasks are filled from the {fallback}")
    if to == "doccano":
        for document in documents:
            print(to_json(doccano_task(document, extras[document.text], relations=bool(relations))))
    else:
        print(to_json([label_studio_task(d, extras[d.text]) for d in documents], indent=1))
        interface = label_studio_config(looks.base.tags.labels, relations)
        say(f"The project's labelling interface: {interface}")
