"""A labelled split as the model predicts it, before and after the second look."""

from collections.abc import Sequence
from dataclasses import dataclass

from relook.document import Document
from relook.extractor.explaining import explained
from relook.extractor.looks import Looks
from relook.models.alignment import decode
from relook.models.span.relations import link
from relook.uncertainty.readings import Reading


@dataclass(frozen=True)
class Case:
    gold: Document
    reading: Reading
    first: Document
    final: Document
    looked_up: bool


def predict_cases(looks: Looks, gold: Sequence[Document]) -> list[Case]:
    """Through the path that users' predictions take."""
    traces = list(looks.trace((document.text for document in gold), fall_back=False))
    reread = [trace.reading for trace in traces if trace.looked_up]
    first_entities = [decode(reading.units, reading.outcome) for reading in reread]
    firsts = iter(link(looks.base, [reading.units for reading in reread], first_entities))
    return [
        Case(
            gold=truth,
            reading=trace.reading,
            first=next(firsts) if trace.looked_up else trace.final,
            final=explained(trace),
            looked_up=trace.looked_up,
        )
        for truth, trace in zip(gold, traces, strict=True)
    ]
