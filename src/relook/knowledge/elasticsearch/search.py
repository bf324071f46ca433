"""Searching an index on a server. Queries are built from values, so nothing is read as syntax."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from relook.document import Hit
from relook.knowledge.elasticsearch.connection import Connection
from relook.knowledge.ranking import name_matches, query_terms, ranked
from relook.knowledge.source import drawn_numbers, shortened
from relook.settings import SourceSettings

_QUERIES_A_REQUEST = 25
_ENTRIES_A_REQUEST = 1000


class ServerIndex:
    def __init__(self, settings: SourceSettings, *, trusted: bool = True) -> None:
        self._server = Connection(settings, trusted=trusted)
        self._index = settings.index

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        found: list[list[Hit]] = []
        for first in range(0, len(queries), _QUERIES_A_REQUEST):
            batch = queries[first : first + _QUERIES_A_REQUEST]
            kinds = [_by_name] if by_name else [_by_name, _by_terms]
            clauses = [kind(query) for query in batch for kind in kinds]
            hits = self._server.ask(partial(self._search_all, clauses, limit))
            if not by_name:
                hits = [ranked(*pair, limit) for pair in zip(hits[::2], hits[1::2], strict=True)]
            found += hits
        return found

    def sample(self, count: int, seed: int) -> list[Hit]:
        total = self._server.ask(lambda: self._server.client.count(index=self._index)["count"])
        numbers, hits = drawn_numbers(total, count, seed), []
        for first in range(0, len(numbers), _ENTRIES_A_REQUEST):
            clause = {"terms": {"order": numbers[first : first + _ENTRIES_A_REQUEST]}}
            hits += self._server.ask(partial(self._search_all, [clause], _ENTRIES_A_REQUEST))[0]
        return hits

    def _search_all(self, clauses: list[dict[str, Any]], limit: int) -> list[list[Hit]]:
        # Ties go to the earlier entry, as in the embedded index.
        common = {"size": limit, "sort": ["_score", "order"], "track_total_hits": False}
        common["_source"] = ["title", "text"]
        body = [line for clause in clauses for line in ({}, {"query": clause, **common})]
        answers = self._server.client.msearch(index=self._index, body=body)["responses"]
        return [self._hits(answers[number]) for number in range(len(clauses))]

    def _hits(self, answer: dict[str, Any]) -> list[Hit]:
        """A request succeeds even where one of its searches fails, or is only partly done."""
        if "error" in answer:
            raise self._server.failure(answer.get("status", 500), str(answer["error"]))
        if answer["timed_out"] or answer["_shards"]["failed"]:
            raise self._server.failure(503, "a search was left unfinished")
        return [
            Hit(hit["_source"]["title"][0], shortened(hit["_source"]["text"]), hit["sort"][0])
            for hit in answer["hits"]["hits"]
        ]


def _by_name(query: str) -> dict[str, Any]:
    matches = [
        {"constant_score": {"filter": {"term": {field: value}}, "boost": score}}
        for field, value, score in name_matches(query)
    ]
    return {"dis_max": {"queries": matches}}


def _by_terms(query: str) -> dict[str, Any]:
    return {"match": {"terms": " ".join(query_terms(query))}}
