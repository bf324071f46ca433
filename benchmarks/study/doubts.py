"""How well a sampler's doubts find the first look's errors, with no second look."""

from collections.abc import Sequence

from relook.analysis.figures import sampler_scores
from relook.document import Document
from relook.metrics import share
from relook.models.alignment import decode
from relook.uncertainty.readings import Reading


def measure_doubts(
    gold: Sequence[Document], readings: Sequence[Reading], threshold: float
) -> dict[str, float]:
    firsts = [decode(reading.units, reading.outcome) for reading in readings]
    unsure = sum(bool(reading.components(threshold)) for reading in readings)
    scores = sampler_scores(gold, firsts, readings, threshold)
    return {"lookup_rate": share(unsure, len(gold)), **scores}
