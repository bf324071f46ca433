"""Why a prediction is as it is."""

from dataclasses import replace

from relook.document import Document, Explanation, Hit
from relook.extractor.looks import Trace
from relook.models.alignment import decode, scored_entity
from relook.text.overlaps import overlap_search
from relook.uncertainty.samplers import surviving


def explained(trace: Trace) -> Document:
    """The prediction, with an explanation of each unsure stretch as it was masked and looked up."""
    reading, units = trace.reading, trace.reading.units
    masked = {component for question in trace.questions for component in question.masked}
    added = {span for c in surviving(reading.candidates, trace.threshold) for span in c.added}
    first = overlap_search(decode(units, reading.outcome).entities)
    rivals = overlap_search([scored_entity(span, units, reading.outcome) for span in sorted(added)])
    weighed = overlap_search(trace.rivals)
    final = overlap_search(trace.final.entities)
    explanations = []
    for component in sorted(masked) or reading.components(trace.threshold):
        start, end = units.offsets(*component)
        text = units.text[start:end]
        # The fusion model reads the stretch's hits, and the scorer the subjects that rivals name.
        named = [hit for rival in weighed(start, end) for hit in trace.names.get(rival.text, ())]
        facts: dict[str, Hit] = {}
        for hit in [*trace.hits.get(text, ()), *named] if masked else ():
            facts.setdefault(hit.title, hit)
        explanations.append(
            Explanation(
                start=start,
                end=end,
                text=text,
                first=first(start, end),
                rivals=sorted(rivals(start, end), key=lambda rival: -(rival.score or 0)),
                query=text if masked and trace.used_knowledge else None,
                facts=list(facts.values()),
                final=final(start, end),
            )
        )
    return replace(trace.final, explanations=explanations)
