"""The arms' scores beside each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from relook.analysis.intervals import Runs, paired_gain
from relook.document import Document
from relook.metrics import entity_counts


def compare(
    train: Sequence[Document], gold: Sequence[Document], arms: dict[str, Runs]
) -> dict[str, Any]:
    """A mention is seen if its text is that of some entity in training."""
    known = {entity.text for document in train for entity in document.entities}

    def only(documents: Sequence[Document], *, seen: bool) -> Iterator[Document]:
        for document in documents:
            kept = [entity for entity in document.entities if (entity.text in known) == seen]
            yield replace(document, entities=kept)

    def part_f1(runs: Runs, *, seen: bool) -> float:
        return fmean(entity_counts(only(gold, seen=seen), only(r, seen=seen)).f1 for r in runs)

    return {
        name: {
            "f1": fmean(entity_counts(gold, run).f1 for run in runs),
            "seen_f1": part_f1(runs, seen=True),
            "unseen_f1": part_f1(runs, seen=False),
            **{
                f"over_{other}": paired_gain(gold, runs, arms[other])
                for other in ("base", "control")
                if other in arms and name not in ("base", other)
            },
        }
        for name, runs in arms.items()
    }


def table(split: str, scores: dict[str, Any]) -> str:
    lines = [f"{split:20}{'F1':>6}{'seen':>7}{'unseen':>7}{'over base':>22}{'over control':>22}"]
    for name, row in scores.items():
        f1s = f"{100 * row['f1']:6.1f}{100 * row['seen_f1']:7.1f}{100 * row['unseen_f1']:7.1f}"
        gains = (interval(row.get(key)) for key in ("over_base", "over_control"))
        lines.append(f"{name:20}{f1s}{''.join(f'{gain:>22}' for gain in gains)}")
    return "\n".join(lines)


def interval(gain: dict[str, float] | None) -> str:
    if gain is None:
        return ""
    return f"{100 * gain['gain']:+.1f} ({100 * gain['low']:+.1f} to {100 * gain['high']:+.1f})"
