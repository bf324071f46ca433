"""Commands that read, score and fetch corpora."""

from pathlib import Path
from typing import Annotated

import typer

from relook.cli import options
from relook.errors import RelookError
from relook.io import to_json
from relook.metrics import relation_items, strict_scores
from relook.pipeline import layout
from relook.pipeline.presets.catalogue import PRESETS, find_preset
from relook.settings import ReadingSettings

data = typer.Typer(help="Public corpora.", no_args_is_help=True)


@options.with_reading
def convert(corpus: Path, *, reading: ReadingSettings) -> None:
    """Print a corpus as canonical JSON lines."""
    from relook.corpus.reader import read_corpus

    for document in read_corpus(corpus, reading, "--{}").documents:
        print(to_json(document.to_dict()))


def score(gold: Path, predicted: Path) -> None:
    """Print strict scores of PREDICTED against GOLD. Both hold the same texts in the same order."""
    from relook.corpus.reader import read_corpus

    truths, guesses = (
        read_corpus(path, ReadingSettings(), "`relook convert --{}`").documents
        for path in (gold, predicted)
    )
    if len(truths) != len(guesses):
        raise RelookError(
            f"{gold} has {len(truths)} texts and {predicted} has {len(guesses)}. "
            "Predict on the output of `relook convert`."
        )
    for number, (truth, guess) in enumerate(zip(truths, guesses, strict=True), 1):
        if truth.text != guess.text:
            raise RelookError(
                f"{predicted}, record {number}: the text differs from that in {gold}, so offsets "
                "cannot be compared. Predict on the output of `relook convert`."
            )
    scores = {
        "entities": strict_scores(truths, guesses),
        "relations": strict_scores(truths, guesses, relation_items),
    }
    print(to_json(scores, indent=2))


@data.command()
def get(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(PRESETS)}.")],
    copy: Annotated[
        Path | None, typer.Option("--from", help="A local copy of the data folder.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(help="In place of raw.githubusercontent.com.")
    ] = None,
) -> None:
    """Put a preset's corpus under ./data, and check it against pinned hashes."""
    from relook.pipeline.downloads import UPSTREAM, fetch, fetch_lists

    preset = find_preset(name)
    for file in preset.files.values():
        print(fetch(file, layout.DATA, copy=copy, mirror=mirror or UPSTREAM))
    if preset.lists:
        print(fetch_lists(preset, layout.DATA, copy=copy, mirror=mirror or UPSTREAM))
    print(f"Credit: {preset.credit}.\nLicence: {preset.licence}.")
    print(f"Knowledge: {preset.knowledge_advice}")
