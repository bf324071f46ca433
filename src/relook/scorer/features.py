"""What speaks for or against a span, apart from the looks' own probabilities."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from relook.document import Entity, Hit
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import search_terms
from relook.text.overlaps import overlap_search

# The subjects that each text is a title or an alias of.
Names = Mapping[str, Sequence[Hit]]

_NAMESAKES = 3
# Types and descriptions lead a subject's facts. What follows seldom bears on a label.
_FACT_CHARACTERS = 200
_FACT_TERMS = 24
_LONGEST = 7


def look_up_names(source: KnowledgeSource | None, spans: Iterable[Entity]) -> Names:
    texts = list(dict.fromkeys(span.text for span in spans))
    found = source.search(texts, _NAMESAKES, by_name=True) if source else []
    return {text: hits for text, hits in zip(texts, found, strict=bool(source)) if hits}


def span_features(spans: Sequence[Entity], names: Names) -> Iterator[dict[str, float]]:
    """For one text's sorted spans. A feature counts for all labels, and again for its own."""
    near = overlap_search(spans)
    for span in spans:
        others = [other for other in near(span.start, span.end) if other is not span]
        features = _shape(span, others) | _facts(span, names) | _named_rivals(span, others, names)
        yield features | {f"{span.label}: {name}": value for name, value in features.items()}


def fact_features(subjects: Sequence[Hit]) -> dict[str, float]:
    terms = dict.fromkeys(
        term for hit in subjects for term in search_terms(hit.text[:_FACT_CHARACTERS])[:_FACT_TERMS]
    )
    return {f"fact {term}": 2 / math.sqrt(len(terms)) for term in terms}


def _shape(span: Entity, others: Sequence[Entity]) -> dict[str, float]:
    relabelled = sum(other.score or 0 for other in others if _place(other, span) == "same")
    moved = sum(other.score or 0 for other in others) - relabelled
    return {
        "any": 1.0,
        f"{min(len(search_terms(span.text)), _LONGEST)} terms": 1.0,
        "capital": float(span.text[0].isupper()),
        "other labels": relabelled,
        "other places": min(moved, 1.0),
    }


def _facts(span: Entity, names: Names) -> dict[str, float]:
    if not (subjects := names.get(span.text)):
        return {}
    return {
        "named": 1.0,
        "named as written": float(any(hit.title == span.text for hit in subjects)),
        f"named, {min(len(search_terms(span.text)), _LONGEST)} terms": 1.0,
        **fact_features(subjects),
    }


def _named_rivals(span: Entity, others: Sequence[Entity], names: Names) -> dict[str, float]:
    places = {_place(other, span) for other in others if other.text in names}
    return {f"a name {place}": 1.0 for place in sorted(places - {"same"})}


def _place(other: Entity, span: Entity) -> str:
    around = other.start <= span.start and span.end <= other.end
    within = span.start <= other.start and other.end <= span.end
    return ("same" if within else "around") if around else ("within" if within else "across")
