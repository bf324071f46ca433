"""Why a prediction is as it is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from relook.arrays import covered, overlapping
from relook.document import Document, Entity, Explanation, Hit, overlap_search
from relook.inference.rules import Ruling
from relook.inference.trace import Trace
from relook.inference.uncertainty import Region, edges_of, merged_regions
from relook.models.spans import SpanTable, token_ranges


def explained(
    trace: Trace, labels: Sequence[str], threshold: float, *, has_knowledge: bool
) -> list[Document]:
    """With an explanation of each uncertain region, and of any change or rule elsewhere."""
    proposal, ranking, tokens = trace.proposal, trace.ranking, trace.proposal.tokens

    def search(spans: SpanTable) -> Callable[[int, int, int], list[Entity]]:
        of_texts = spans.entities(tokens, labels)
        made = cache(lambda text: overlap_search(of_texts[text]))
        return lambda text, start, end: made(text)(start, end)

    disputed, first_spans = (
        proposal.samples.disputed(threshold),
        proposal.spans[proposal.spans.first],
    )
    first, rivals = search(first_spans), search(disputed[~disputed.first])
    weighed = search(ranking.candidates[ranking.looked_up])
    final = [overlap_search(document.entities) for document in trace.documents]
    masked = {region for question in trace.questions for region in question.regions}
    unsure = list(masked) or proposal.regions(threshold)
    regions = sorted(
        [*unsure, *_changes_elsewhere(trace, first_spans.entities(tokens, labels), unsure)]
    )
    ruled = _rules_over(regions, trace.rulings)
    explanations: list[list[Explanation]] = [[] for _ in trace.documents]
    for region, place in zip(regions, tokens.places(*edges_of(regions)), strict=True):
        number, start, end = place
        text = tokens.texts[number][start:end]
        # The fusion model reads the region's hits, and the reranker the entries of its candidates.
        hits = trace.hits.get(text, ()) if region in masked else ()
        named = [hit for one in weighed(*place) for hit in ranking.named.get(one.text, ())]
        facts: dict[str, Hit] = {}
        for hit in [*hits, *named]:
            facts.setdefault(hit.title, hit)
        was_asked = region in masked or bool(weighed(*place))
        explanations[number].append(
            Explanation(
                start=start,
                end=end,
                text=text,
                first=first(*place),
                rivals=sorted(rivals(*place), key=lambda rival: -(rival.score or 0)),
                query=text if was_asked and has_knowledge and not trace.outage else None,
                facts=list(facts.values()),
                final=final[number](start, end),
                rule="; ".join(ruled[region]) or None,
            )
        )
    pairs = zip(trace.documents, explanations, strict=True)
    return [replace(document, explanations=own) for document, own in pairs]


def _changes_elsewhere(
    trace: Trace, firsts: Sequence[Sequence[Entity]], unsure: Sequence[Region]
) -> list[Region]:
    """A later step may correct what the first look never doubted, or drop it."""
    tokens, differing = trace.proposal.tokens, []
    for first, final in zip(firsts, trace.documents, strict=True):
        before, after = (
            {(e.start, e.end, e.label): e for e in es} for es in (first, final.entities)
        )
        differing.append([(before | after)[place] for place in before.keys() ^ after.keys()])
    changed = SpanTable.of(*token_ranges(differing, tokens), np.zeros(sum(map(len, differing))))
    forced = [(start, end) for start, end, rule in trace.rulings if rule.rule == "always"]
    changed = changed.joined(SpanTable.of(*edges_of(forced), np.zeros(len(forced))))
    changed = changed[~changed.touching(covered(*edges_of(unsure), len(tokens)))]
    return merged_regions(changed.start, changed.end, tokens)


def _rules_over(regions: Sequence[Region], held: Sequence[Ruling]) -> dict[Region, list[str]]:
    named: dict[Region, list[str]] = {region: [] for region in regions}
    (start, end), (first, last) = edges_of([one[:2] for one in held]), edges_of(regions)
    for ruling, region in zip(*overlapping(start, end, first, last), strict=True):
        rule = held[ruling].rule
        said = (
            f"{rule.rule} {rule.label or 'an entity'}: {rule.name or rule.pattern} ({rule.place})"
        )
        named[regions[region]] += [said] * (said not in named[regions[region]])
    return named
