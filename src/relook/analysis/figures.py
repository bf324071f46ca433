"""One split's entry in reports/metrics.json. docs/method.md defines each figure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from relook.analysis.cases import Case
from relook.document import Document, Entity
from relook.inference.looks import Looks
from relook.metrics import (
    Counts,
    Item,
    entity_counts,
    entity_items,
    overall_f1,
    relation_items,
    share,
    strict_scores,
)
from relook.models.span.extractor import SpanExtractor
from relook.models.span.relations import prompted_objects
from relook.models.tags import Span
from relook.text.units import Units
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import Candidate, surviving

_CALIBRATION_BINS = 10


def measure(looks: Looks, cases: Sequence[Case]) -> dict[str, Any]:
    gold, base, final = ([getattr(c, view) for c in cases] for view in ("gold", "first", "final"))
    fixed = broken = 0
    for case in cases:
        wrong_before = entity_items(case.first) ^ entity_items(case.gold)
        wrong_after = entity_items(case.final) ^ entity_items(case.gold)
        fixed += len(wrong_before - wrong_after)
        broken += len(wrong_after - wrong_before)
    metrics: dict[str, Any] = {
        "base": strict_scores(gold, base),
        "final": strict_scores(gold, final),
        "overall_f1": overall_f1(gold, final),
        "fixed": fixed,
        "broken": broken,
        "lookup_rate": share(sum(case.looked_up for case in cases), len(cases)),
        **sampler_scores(gold, base, [case.reading for case in cases], looks.sample.threshold),
        "ece": calibration_error(gold, final),
    }
    if isinstance(looks.base, SpanExtractor) and looks.base.relation_labels:
        metrics["base"]["relations"] = strict_scores(gold, base, relation_items)
        metrics["final"]["relations"] = strict_scores(gold, final, relation_items)
        metrics["per_prompt_diagnostic"] = per_prompt_counts(looks.base, cases).to_dict()
    return metrics


def sampler_scores(
    gold: Sequence[Document],
    firsts: Sequence[Document],
    readings: Sequence[Reading],
    threshold: float,
) -> dict[str, float]:
    """How well the doubts find the first look's errors."""
    drawn = survived = valuable = 0
    oracle = []
    for truth, first, reading in zip(gold, firsts, readings, strict=True):
        survivors = surviving(reading.candidates, threshold)
        drawn += len(reading.candidates)
        survived += len(survivors)
        valuable += count_valuable(survivors, first, truth, reading.units)
        oracle.append(corrected_by_gold(first, truth, reading, threshold))
    return {
        "oracle_f1": entity_counts(gold, oracle).f1,
        "sar": share(survived, drawn),
        "vsr": share(valuable, drawn),
    }


def per_prompt_counts(model: SpanExtractor, cases: Sequence[Case]) -> Counts:
    """The objects found for gold subjects, by their offsets alone. It is not end to end."""
    gold = [case.gold for case in cases]
    found = prompted_objects(model, [case.reading.units for case in cases], gold)
    wanted = [
        {(r.label, r.head, d.entities[r.tail].start, d.entities[r.tail].end) for r in d.relations}
        for d in gold
    ]
    correct = sum(len(ours & theirs) for ours, theirs in zip(found, wanted, strict=True))
    return Counts(correct, sum(map(len, found)), sum(map(len, wanted)))


def corrected_by_gold(
    first: Document, truth: Document, reading: Reading, threshold: float
) -> Document:
    """The first look, with the truth put inside its components and nowhere else."""
    in_doubt = bytearray(len(first.text))
    for component in reading.components(threshold):
        start, end = reading.units.offsets(*component)
        in_doubt[start:end] = b"\1" * (end - start)

    def inside(entity: Entity) -> bool:
        return all(in_doubt[entity.start : entity.end])

    kept = [entity for entity in first.entities if not inside(entity)]
    return replace(first, entities=[*kept, *filter(inside, truth.entities)])


def count_valuable(
    candidates: Iterable[Candidate], first: Document, truth: Document, units: Units
) -> int:
    """How many candidates have a higher F1 on their text than the provisional result."""
    wanted = entity_items(truth)
    now = entity_counts([truth], [first])

    def right(spans: Iterable[Span]) -> int:
        items: Iterable[Item] = ((s.label, *units.offsets(s.start, s.end)) for s in spans)
        return sum(item in wanted for item in items)

    def f1(counts: Counts) -> float:
        return counts.f1 if counts.gold or counts.predicted else 1.0  # Rightly finding nothing.

    def changed(candidate: Candidate) -> Counts:
        correct = now.correct + right(candidate.added) - right(candidate.removed)
        return Counts(
            correct, now.predicted + len(candidate.added) - len(candidate.removed), now.gold
        )

    return sum(f1(changed(candidate)) > f1(now) for candidate in candidates)


def reliability(gold: Iterable[Document], predicted: Iterable[Document]) -> list[dict[str, Any]]:
    """The mean score and the precision of the entities in each of ten equal bins that has any."""
    bins = defaultdict(list)
    for truth, guess in zip(gold, predicted, strict=True):
        wanted = entity_items(truth)
        for entity in guess.entities:
            score = entity.score or 0.0
            is_right = (entity.label, entity.start, entity.end) in wanted
            bins[min(int(score * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)].append(
                (score, is_right)
            )
    return [
        {
            "score": fmean(score for score, _ in members),
            "precision": fmean(is_right for _, is_right in members),
            "entities": len(members),
        }
        for _, members in sorted(bins.items())
    ]


def calibration_error(gold: Iterable[Document], predicted: Iterable[Document]) -> float:
    """The gap between scores and precision, over the bins weighted by their entities."""
    bins = reliability(gold, predicted)
    gaps = sum(abs(one["score"] - one["precision"]) * one["entities"] for one in bins)
    return share(gaps, sum(one["entities"] for one in bins))
