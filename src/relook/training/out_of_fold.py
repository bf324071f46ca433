"""Predictions and questions about training texts, from models that never saw them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from relook.arrays import covered, overlapping
from relook.document import Document, Entity
from relook.inference.extractor import Extractor
from relook.inference.uncertainty import Question, Region, ask, edges_of
from relook.io import read_json
from relook.models.families import load_teacher
from relook.models.spans import FLOOR
from relook.progress import tracked
from relook.settings import SampleSettings
from relook.training.matches import marked


def sample_fold(
    folder: Path, corpus: Sequence[Document], matches: Path | None, settings: SampleSettings
) -> Iterator[dict[str, Any]]:
    """A record for each held-out text: its number from 1, its gold, its likely spans with their
    mean probability over the checkpoints, and its questions.

    Each checkpoint in turn, best first, adds questions for the regions that earlier ones lack.
    """
    fold = read_json(folder / "fold.json")
    held_out = np.setdiff1d(np.arange(len(corpus)), fold["trained_on"])
    # Without uncertainty, every checkpoint would ask the same.
    checkpoints = fold["checkpoints"] if settings.uncertainty else fold["checkpoints"][:1]
    earlier: list[Region] = []
    totals = [Counter[Entity]() for _ in held_out]
    asked: list[list[dict[str, Any]]] = [[] for _ in held_out]
    for (name,) in tracked(
        ([n] for n in checkpoints), f"sample {folder.name}", total=len(checkpoints)
    ):
        model = load_teacher(folder / name)
        tokens = marked(model.splitter, [one.text for one in corpus], matches).take(held_out)
        proposal = Extractor(model, settings).propose(tokens)
        regions = proposal.regions(settings.threshold)
        novel = novel_regions(regions, earlier, settings.overlap)
        earlier, is_novel = sorted(earlier + novel), covered(*edges_of(novel), len(tokens))
        # A question with a novel region still masks its others, as in prediction.
        for question in ask(model, tokens, proposal.spans, regions, settings):
            if not settings.uncertainty or any(is_novel[start] for start, _ in question.regions):
                text = tokens.text[question.window.start]
                asked[text].append(_stored(question.moved(-int(tokens.text_offset[text]))))
        likely = proposal.spans[proposal.spans.p_first > FLOOR].entities(tokens, model.labels)
        for total, entities in zip(totals, likely, strict=True):
            total.update({replace(entity, score=None): entity.score or 0 for entity in entities})
    for number, total, questions in zip(held_out.tolist(), totals, asked, strict=True):
        means = [replace(e, score=round(p / len(checkpoints), 4)) for e, p in sorted(total.items())]
        yield {
            "number": number + 1,
            "gold": corpus[number].to_dict(),
            "predicted": Document(corpus[number].text, means).to_dict(),
            "questions": questions,
        }


def novel_regions(
    found: Sequence[Region], earlier: Sequence[Region], overlap: float
) -> list[Region]:
    """Drop each region whose intersection over union with an earlier one reaches `overlap`."""
    new, old = np.stack(edges_of(found)), np.stack(edges_of(earlier))
    ours, theirs = overlapping(new[0], new[1], old[0], old[1])
    starts, ends = np.stack([new[:, ours], old[:, theirs]], 1)
    shares = (ends.min(0) - starts.max(0)) / (ends.max(0) - starts.min(0))
    repeated = set(ours[shares >= overlap].tolist())
    return [region for number, region in enumerate(found) if number not in repeated]


def _stored(question: Question) -> dict[str, Any]:
    return question._asdict() | {"provisional": question.provisional.tolist()}
