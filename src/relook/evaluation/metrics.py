"""One split's entry in reports/metrics.json. docs/method.md defines each figure."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from relook.document import Document, Entity
from relook.evaluation.scores import Counts, Item, entity_counts, entity_items, share, strict_scores
from relook.extractor.looks import Looks
from relook.models.alignment import decode
from relook.models.tags import Span
from relook.text.units import Units
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import Candidate, surviving

_CALIBRATION_BINS = 10


def measure(looks: Looks, gold: Sequence[Document]) -> dict[str, Any]:
    threshold = looks.sample.threshold
    base, final, oracle = [], [], []
    looked_up = drawn = survived = valuable = fixed = broken = 0
    traces = looks.trace((document.text for document in gold), fall_back=False)
    for truth, trace in zip(gold, traces, strict=True):
        reading = trace.reading
        first = decode(reading.units, reading.lattice)
        survivors = surviving(reading.candidates, threshold)
        base.append(first)
        final.append(trace.final)
        oracle.append(corrected_by_gold(first, truth, reading, threshold))
        looked_up += trace.looked_up
        drawn += len(reading.candidates)
        survived += len(survivors)
        valuable += count_valuable(survivors, first, truth, reading.units)
        wrong_before = entity_items(first) ^ entity_items(truth)
        wrong_after = entity_items(trace.final) ^ entity_items(truth)
        fixed += len(wrong_before - wrong_after)
        broken += len(wrong_after - wrong_before)
    return {
        "base": strict_scores(gold, base),
        "final": strict_scores(gold, final),
        "fixed": fixed,
        "broken": broken,
        "oracle_f1": entity_counts(gold, oracle).f1,
        "lookup_rate": share(looked_up, len(gold)),
        "sar": share(survived, drawn),
        "vsr": share(valuable, drawn),
        "ece": calibration_error(gold, final),
    }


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


def calibration_error(gold: Iterable[Document], predicted: Iterable[Document]) -> float:
    """The gap between scores and precision, over equal bins weighted by their entities."""
    gaps, total = [0.0] * _CALIBRATION_BINS, 0
    for truth, guess in zip(gold, predicted, strict=True):
        wanted = entity_items(truth)
        for entity in guess.entities:
            score = entity.score or 0.0
            is_right = (entity.label, entity.start, entity.end) in wanted
            gaps[min(int(score * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)] += score - is_right
            total += 1
    return share(sum(map(abs, gaps)), total)
