"""`relook review` and `relook audit`."""

import json
import random
import sys
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from relook.cli import options
from relook.corpus.unlabelled import InputFormat, read_inputs
from relook.errors import RelookError, warn
from relook.io import read_records, to_json
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.progress import say, tracked

if TYPE_CHECKING:
    from relook.document import Document
    from relook.inference.extractor import Extractor

Tool = Literal["label-studio", "doccano"]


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
    A model of lists alone gets a varied sample of the texts.
    """
    encoding = options.reading(encoding).encoding
    from relook import load
    from relook.analysis.active_learning import DistinctTexts, uncertainty
    from relook.analysis.gaps import UnsureNames
    from relook.chunks import in_chunks
    from relook.knowledge.folder import open_source

    extractor = load(model)
    # A model that looks nothing up has no index, but it may have the names.
    listing = extractor.names or extractor.linker
    knowledge = open_source(index) if index else extractor.knowledge or (listing and listing.table)
    extras, copies, failed = _read(source, encoding, kind, extractor.max_characters)
    unsure = UnsureNames(extractor.sample.threshold, extractor.first.labels)
    ranked: list[tuple[float, str, list[str]]] = []
    chosen = DistinctTexts()
    if extractor.lists:
        # Lists have no doubts about what they lack, so the first batch is a varied sample.
        shuffled = random.Random(0).sample(sorted(copies), len(copies))
        ranked, names = [(place, text, []) for place, text in enumerate(shuffled)], 0
    else:
        for chunk in tracked(in_chunks(copies), "review", total=len(copies)):
            proposal = extractor.propose(*extractor.mark(chunk))
            least_sure = (-doubt for doubt in uncertainty(proposal))
            ranked += zip(least_sure, chunk, unsure.add(proposal, copies), strict=True)
    for _, text, its_names in sorted(ranked):
        if len(chosen.kept) < limit:
            chosen.offer(text, its_names)
    _write(to, extractor, extractor.predict(chosen.kept), extras)
    say(
        f"{len(chosen.kept):,} tasks from {len(copies):,} different texts. "
        f"Near-duplicates left out: {chosen.dropped:,}."
    )
    if names and knowledge is None:
        warn("the model has no knowledge. To list the names that some lacks, add --index.")
    elif names and knowledge:
        missing = list(map(to_json, islice(unsure.missing_from(knowledge), names)))
        say("Unsure names that the knowledge lacks:" + ("" if missing else " none."))
        sys.stderr.writelines(f"{line}\n" for line in missing)
    raise typer.Exit(int(failed))


def audit(
    limit: Annotated[int, typer.Option(min=1, help="How many suspects.")] = 100,
) -> None:
    """List the entity labels in this workspace's training set that are most likely wrong."""
    from relook.analysis.label_errors import likeliest_mistakes

    settings = workspace_settings()
    files = [layout.out_of_fold(fold) for fold in settings.folds]
    if settings.lists_only:
        raise RelookError(f"{layout.PARAMS}: data.train is null, so there are no labels to audit.")
    if not files:
        raise RelookError(f"{layout.PARAMS}: folds is empty, and an audit needs them. Add some.")
    if missing := [file for file in files if not file.is_file()]:
        raise RelookError(f"{missing[0]} is missing. Run `relook run sample` first.")
    records = [record for file in files for record in read_records(file)]
    for suspect in likeliest_mistakes(records, limit, nesting=settings.task == "span"):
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
            extras.setdefault(record["text"], {k: v for k, v in record.items() if k != "text"})
    return extras, copies, failed


def _write(
    to: Tool, extractor: "Extractor", documents: list["Document"], extras: dict[str, dict[str, Any]]
) -> None:
    from relook.corpus.tasks import (
        doccano_advice,
        doccano_task,
        label_studio_config,
        label_studio_task,
    )

    relations = extractor.relation_labels
    if fallback := next(filter(None, (document.fallback for document in documents)), None):
        warn(f"some tasks are filled from the {fallback}")
    if to == "doccano":
        for document in documents:
            task = doccano_task(document, extras[document.text], relations=bool(relations))
            print(json.dumps(task))  # In ASCII, since doccano guesses a file's encoding.
        say(doccano_advice(documents, relations=bool(relations)))
    else:
        print(to_json([label_studio_task(d, extras[d.text]) for d in documents], indent=1))
        interface = label_studio_config(extractor.labels, relations)
        say(f"The project's labelling interface: {interface}")
