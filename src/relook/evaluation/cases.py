"""A labelled split as the model predicts it, before and after the second look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from relook.document import Document
from relook.evaluation.scores import entity_items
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
    firsts = [decode(trace.reading.units, trace.reading.outcome) for trace in traces]
    changed = [n for n, t in enumerate(traces) if entity_items(t.final) != entity_items(firsts[n])]
    units = [traces[number].reading.units for number in changed]
    outcomes = [traces[number].reading.outcome for number in changed]
    # The same entities have the same relations, which need not be asked for twice.
    relinked = dict(
        zip(changed, link(looks.base, units, outcomes, [firsts[n] for n in changed]), strict=True)
    )
    return [
        Case(
            gold=truth,
            reading=trace.reading,
            first=relinked.get(number) or replace(first, relations=trace.final.relations),
            final=explained(trace),
            looked_up=trace.looked_up,
        )
        for number, (truth, trace, first) in enumerate(zip(gold, traces, firsts, strict=True))
    ]
