"""Why a prediction is as it is."""

from collections.abc import Sequence
from dataclasses import replace

from relook.document import Document, Explanation, Hit
from relook.inference.looks import Trace
from relook.metrics import entity_items
from relook.models.alignment import decode, scored_entity
from relook.text.overlaps import overlap_search
from relook.uncertainty.components import Component, merged, units_in
from relook.uncertainty.samplers import surviving


def explained(trace: Trace) -> Document:
    """The prediction, with an explanation of each unsure stretch and of any change elsewhere."""
    reading, units = trace.reading, trace.reading.units
    masked = {component for question in trace.questions for component in question.masked}
    added = {span for c in surviving(reading.candidates, trace.threshold) for span in c.added}
    first_guess = decode(units, reading.outcome)
    first = overlap_search(first_guess.entities)
    rivals = overlap_search([scored_entity(span, units, reading.outcome) for span in sorted(added)])
    weighed = overlap_search(trace.rivals)
    final = overlap_search(trace.final.entities)
    unsure = list(masked) or reading.components(trace.threshold)
    explanations = []
    for stretch in sorted([*unsure, *_changes_elsewhere(trace, first_guess, unsure)]):
        start, end = units.offsets(*stretch)
        text = units.text[start:end]
        # The fusion model reads the stretch's hits, and the scorer the subjects that rivals name.
        hits = trace.hits.get(text, ()) if stretch in masked else ()
        named = [hit for rival in weighed(start, end) for hit in trace.names.get(rival.text, ())]
        facts: dict[str, Hit] = {}
        for hit in [*hits, *named]:
            facts.setdefault(hit.title, hit)
        was_asked = stretch in masked or bool(weighed(start, end))
        explanations.append(
            Explanation(
                start=start,
                end=end,
                text=text,
                first=first(start, end),
                rivals=sorted(rivals(start, end), key=lambda rival: -(rival.score or 0)),
                query=text if was_asked and trace.used_knowledge else None,
                facts=list(facts.values()),
                final=final(start, end),
            )
        )
    return replace(trace.final, explanations=explanations)


def _changes_elsewhere(
    trace: Trace, first: Document, unsure: Sequence[Component]
) -> list[Component]:
    """A second look may correct what the first never doubted, and a minimum score may drop it."""
    differing = entity_items(first) ^ entity_items(trace.final)
    changed = (trace.reading.units.covering(start, end) for _, start, end in differing)
    doubted = units_in(unsure)
    return merged(edges for edges in changed if doubted.isdisjoint(range(*edges)))
