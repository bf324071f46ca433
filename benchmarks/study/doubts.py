"""How well a sampler's doubts find the first look's errors, with no second look."""

from collections.abc import Sequence

from relook.document import Document
from relook.evaluation.metrics import corrected_by_gold, count_valuable
from relook.evaluation.scores import entity_counts, share
from relook.models.alignment import decode
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import surviving


def measure_doubts(
    gold: Sequence[Document], readings: Sequence[Reading], threshold: float
) -> dict[str, float]:
    drawn = survived = valuable = unsure = 0
    oracle = []
    for document, reading in zip(gold, readings, strict=True):
        first = decode(reading.units, reading.outcome)
        survivors = surviving(reading.candidates, threshold)
        drawn += len(reading.candidates)
        survived += len(survivors)
        valuable += count_valuable(survivors, first, document, reading.units)
        unsure += bool(reading.components(threshold))
        oracle.append(corrected_by_gold(first, document, reading, threshold))
    return {
        "lookup_rate": share(unsure, len(gold)),
        "oracle_f1": entity_counts(gold, oracle).f1,
        "sar": share(survived, drawn),
        "vsr": share(valuable, drawn),
    }
