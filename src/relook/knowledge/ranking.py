"""What is indexed of an entry and how hits are ranked, so that every engine answers alike."""

from collections.abc import Sequence

from relook.document import Hit
from relook.knowledge.entries import Entry
from relook.knowledge.terms import fold, search_terms, without_sense

MAX_QUERY_TERMS = 512
# How a query can name an entry, closest first.
NAME_FIELDS = ("title", "folded_title", "bare_title", "aliases")


def searchable(entry: Entry) -> dict[str, list[str]]:
    """The values of the name fields and of `terms`."""
    folded = fold(entry.title)
    bare = without_sense(folded)
    return {
        "title": [entry.title],
        "folded_title": [folded],
        "bare_title": [bare] if bare != folded else [],
        "aliases": [fold(alias) for alias in entry.aliases],
        "terms": [" ".join(search_terms(f"{entry.title} {entry.text}"))],
    }


def name_matches(query: str) -> list[tuple[str, str, int]]:
    """Each name field, the value that it must have, and the score of such a match."""
    title = query.encode("utf-8", "replace").decode()  # No engine takes lone surrogates.
    folded = fold(title)
    return [
        ("title", title, 4),
        ("folded_title", folded, 3),
        ("bare_title", folded, 2),
        ("aliases", folded, 1),
    ]


def query_terms(query: str) -> list[str]:
    return list(dict.fromkeys(search_terms(query)))[:MAX_QUERY_TERMS]


def ranked(named: Sequence[Hit], similar: Sequence[Hit], limit: int) -> list[Hit]:
    """Entries that the query names, then the best by BM25."""
    ceiling = similar[0].score if similar else 0.0
    hits: dict[str, Hit] = {}
    for lift, found in ((ceiling, named), (0.0, similar)):
        for hit in found:
            hits.setdefault(hit.title, Hit(hit.title, hit.text, round(lift + hit.score, 4)))
    return list(hits.values())[:limit]
