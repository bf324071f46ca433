"""A labelled split as the model predicts it, before and after the second look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from relook.chunks import in_chunks
from relook.document import Document
from relook.inference.explain import explained
from relook.inference.looks import Looks, Trace
from relook.metrics import entity_items
from relook.models.alignment import decode
from relook.models.span.relations import link
from relook.progress import tracked
from relook.uncertainty.readings import Reading


@dataclass(frozen=True)
class Case:
    gold: Document
    reading: Reading
    first: Document
    final: Document
    looked_up: bool


def trace_labelled(looks: Looks, gold: Sequence[Document], title: str) -> Iterator[Trace]:
    """Through the path that users' predictions take, but a source that is down is an error."""
    for chunk in tracked(in_chunks(document.text for document in gold), title, total=len(gold)):
        yield from looks.trace(chunk, fall_back=False)


def predict_cases(looks: Looks, gold: Sequence[Document], title: str = "evaluate") -> list[Case]:
    traces = list(trace_labelled(looks, gold, title))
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
