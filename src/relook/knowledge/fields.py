"""What is indexed of a subject and how hits are ranked, so that every engine answers alike."""

from collections.abc import Sequence
from dataclasses import replace

from relook.document import Hit
from relook.knowledge.entries import Entry
from relook.knowledge.terms import fold, search_terms, without_sense

MAX_QUERY_TERMS = 512
# How a query can name a subject, closest first.
NAME_FIELDS = ("title", "folded_title", "bare_title", "aliases")


def searchable(subject: Entry) -> dict[str, list[str]]:
    """The values of the name fields and of `terms`."""
    folded = fold(subject.title)
    bare = without_sense(folded)
    return {
        "title": [subject.title],
        "folded_title": [folded],
        "bare_title": [bare] if bare != folded else [],
        "aliases": [fold(alias) for alias in subject.aliases],
        "terms": [" ".join(search_terms(f"{subject.title} {subject.text}"))],
    }


def name_matches(query: str) -> list[tuple[str, str, int]]:
    """Each name field, the value that it must have, and the score of such a match."""
    title = query.encode("utf-8", "replace").decode()  # No engine takes lone surrogates.
    return [
        (field, title if field == "title" else fold(title), len(NAME_FIELDS) - distance)
        for distance, field in enumerate(NAME_FIELDS)
    ]


def query_terms(query: str) -> list[str]:
    return list(dict.fromkeys(search_terms(query)))[:MAX_QUERY_TERMS]


def ranked(named: Sequence[Hit], similar: Sequence[Hit], limit: int) -> list[Hit]:
    """Subjects that the query names, then the best by BM25."""
    ceiling = similar[0].score if similar else 0.0
    hits: dict[str, Hit] = {}
    for hit in [*(replace(hit, score=ceiling + hit.score) for hit in named), *similar]:
        hits.setdefault(hit.title, replace(hit, score=round(hit.score, 4)))
    return list(hits.values())[:limit]
