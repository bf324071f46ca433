"""What went wrong, for the report: kinds of confusion, and passages to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from relook.analysis.cases import Case
from relook.analysis.mistakes import Mistake, mistakes
from relook.document import Document, Entity, overlap_search
from relook.metrics import entity_items

_EXAMPLES_A_KIND = 200
_WHOLE_CHARACTERS = 600
_CONTEXT_CHARACTERS = 150
_FACT_CHARACTERS = 500


def confusions(cases: Sequence[Case]) -> list[dict[str, Any]]:
    """Each missed entity against the wrong one in its place, the most frequent kind first."""
    kinds = Counter[tuple[str | None, str | None, bool]]()
    for case in cases:
        spurious = _absent(case.final, case.gold)
        near, unpaired = overlap_search(spurious), set(spurious)
        for missed in _absent(case.gold, case.final):
            edges = (missed.start, missed.end)
            rivals = [((e.start, e.end) != edges, e) for e in near(*edges) if e in unpaired]
            moved, rival = min(rivals, default=(False, None))
            unpaired.discard(rival)
            kinds[missed.label, rival.label if rival else None, moved] += 1
        kinds.update((None, entity.label, False) for entity in sorted(unpaired))
    return [
        {"gold": gold, "predicted": predicted, "moved": moved, "count": count}
        for (gold, predicted, moved), count in kinds.most_common()
    ]


def examples(cases: Sequence[Case], *, relations: bool) -> dict[str, Any]:
    """The mistakes by outcome, the first passages of each kind, and how many more there are."""
    chosen, seen = [], Counter[str]()
    outcomes = defaultdict[str, Counter[str]](Counter)
    for number, case in enumerate(cases, 1):
        gold = case.gold if relations else replace(case.gold, relations=[])
        found = mistakes(gold, case.first, case.final)
        for mistake in found:
            outcomes[mistake.about][mistake.outcome] += 1
        for start, end in _passages(found, len(gold.text)):
            kind = _kind({m.outcome for m in found if m.start < end and start < m.end})
            seen[kind] += 1
            if seen[kind] <= _EXAMPLES_A_KIND:
                views = {"gold": gold, "first": case.first, "final": case.final}
                parts = {name: _cut(view, start, end).to_dict() for name, view in views.items()}
                cut = parts["gold"]["text"] != gold.text
                chosen.append({"kind": kind, "number": number, "cut": cut, "views": parts})
    left_out = {kind: n - _EXAMPLES_A_KIND for kind, n in seen.items() if n > _EXAMPLES_A_KIND}
    return {"outcomes": dict(outcomes), "examples": chosen, "left_out": left_out}


def _kind(outcomes: set[str]) -> str:
    """A passage is fixed only if nothing in it is wrong now."""
    if "broken" in outcomes:
        return "broken"
    return "partly fixed" if len(outcomes) > 1 else outcomes.pop()


def _absent(document: Document, other: Document) -> list[Entity]:
    present = entity_items(other)
    return [e for e in document.entities if (e.label, e.start, e.end) not in present]


def _passages(found: list[Mistake], length: int) -> Iterator[tuple[int, int]]:
    """Ranges of characters that show every error, with some text on either side."""
    context = length if length <= _WHOLE_CHARACTERS else _CONTEXT_CHARACTERS
    shown = 0
    for start, end, *_ in found:
        if end > shown:
            shown = end + context
            yield max(start - context, 0), shown


def _cut(document: Document, start: int, end: int) -> Document:
    """The part of a document that lies within a range."""

    def within(item: Any) -> bool:
        return start <= item.start and item.end <= end

    kept = [number for number, entity in enumerate(document.entities) if within(entity)]
    renumbered = {old: new for new, old in enumerate(kept)}
    entities = (document.entities[number] for number in kept)
    return Document(
        text=document.text[start:end],
        entities=[replace(e, start=e.start - start, end=e.end - start) for e in entities],
        relations=[
            replace(link, head=renumbered[link.head], tail=renumbered[link.tail])
            for link in document.relations
            if link.head in renumbered and link.tail in renumbered
        ],
        explanations=[
            replace(why, facts=[replace(hit, text=_shortened(hit.text)) for hit in why.facts])
            for why in filter(within, document.explanations or [])
        ],
    )


def _shortened(fact: str) -> str:
    return fact if len(fact) <= _FACT_CHARACTERS else f"{fact[:_FACT_CHARACTERS]}…"
