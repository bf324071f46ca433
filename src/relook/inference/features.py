"""What speaks for or against a span, apart from the looks' own probabilities.

The features' names are stored in model folders, so they never change.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from relook.arrays import Flags, Floats, Ints, overlapping
from relook.document import Hit
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import search_terms
from relook.models.spans import SpanTable

# The entries that each text is a title or an alias of.
Named = Mapping[str, Sequence[Hit]]
# A value for each span, by the feature's name.
Columns = dict[str, Floats]

_NAMESAKES = 3
# Types and descriptions lead an entry's facts. What follows seldom bears on a label.
_FACT_CHARACTERS = 200
_FACT_TERMS = 24
_LONGEST = 7


def look_up_names(source: KnowledgeSource | None, texts: Iterable[str]) -> Named:
    distinct = list(dict.fromkeys(texts))
    found = source.search(distinct, _NAMESAKES, by_name=True) if source and distinct else []
    return {text: hits for text, hits in zip(distinct, found, strict=False) if hits}


def text_features(text: str, entries: Sequence[Hit]) -> dict[str, float]:
    """Those that a span's text decides, with the entries that it names."""
    terms = f"{min(len(search_terms(text)), _LONGEST)} terms"
    features = {"any": 1.0, terms: 1.0, "capital": float(text[0].isupper())}
    if entries:
        as_written = float(any(hit.title == text for hit in entries))
        features |= {"named": 1.0, "named as written": as_written, f"named, {terms}": 1.0}
        features |= fact_features(entries)
    return features


def fact_features(entries: Sequence[Hit]) -> dict[str, float]:
    terms = dict.fromkeys(
        term for hit in entries for term in search_terms(hit.text[:_FACT_CHARACTERS])[:_FACT_TERMS]
    )
    return dict.fromkeys((f"fact {term}" for term in terms), 2 / math.sqrt(len(terms) or 1))


def neighbour_features(spans: SpanTable, is_named: Flags) -> Columns:
    """Those that the other spans over its tokens decide."""
    rows, others, places = placed(spans, spans.start, spans.end)
    weight = spans.p_second.round(6)[others] * (rows != others)
    relabelled = np.bincount(rows, weight * places.pop("same"), len(spans))
    moved = np.bincount(rows, weight, len(spans)) - relabelled
    return {"other labels": relabelled, "other places": np.minimum(moved, 1.0)} | {
        f"a name {place}": (np.bincount(rows, there & is_named[others], len(spans)) > 0) * 1.0
        for place, there in places.items()
    }


def placed(spans: SpanTable, start: Ints, end: Ints) -> tuple[Ints, Ints, dict[str, Flags]]:
    """Each pair of a span and a range that overlap, and how that range lies to the span."""
    rows, others = overlapping(spans.start, spans.end, start, end)
    around = (start[others] <= spans.start[rows]) & (spans.end[rows] <= end[others])
    within = (spans.start[rows] <= start[others]) & (end[others] <= spans.end[rows])
    places = {
        "same": around & within,
        "around": around & ~within,
        "within": within & ~around,
        "across": ~around & ~within,
    }
    return rows, others, places
