"""A BM25 index in a folder, with no server."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import tantivy
from tantivy import DocAddress, Occur, Query

from relook.document import Hit
from relook.knowledge.entries import Entry
from relook.knowledge.ranking import NAME_FIELDS, name_matches, query_terms, ranked, searchable
from relook.knowledge.segments import open_segments
from relook.knowledge.source import drawn_numbers, shortened

_CACHED_QUERIES = 4096
_QUERIES_A_THREAD = 32
_MAX_THREADS = 4  # A fifth of a search is Python, which more threads would wait for.


def build_embedded(entries: Iterable[Entry], folder: Path) -> int:
    """Index the entries in an empty folder, and count them."""
    count = 0
    writer = tantivy.Index(_schema(), str(folder)).writer(256_000_000, num_threads=1)
    for entry in entries:
        writer.add_document(_document(entry))
        count += 1
    writer.commit()
    writer.wait_merging_threads()
    return count


class EmbeddedIndex:
    def __init__(self, folder: Path) -> None:
        self._schema = _schema()
        self._searcher, sizes = open_segments(folder, self._schema)
        self._starts = list(accumulate(sizes, initial=0))
        # The index never changes.
        self._named = lru_cache(_CACHED_QUERIES)(self._by_name)
        self._ranked = lru_cache(_CACHED_QUERIES)(self._by_name_then_terms)
        for field in (*NAME_FIELDS, "terms"):  # A first use takes a lock, which a fork would keep.
            self._searcher.doc_freq(field, "")

    def __len__(self) -> int:
        return self._starts[-1]

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        def search_each(some: Sequence[str]) -> list[list[Hit]]:
            return [list(find(query, limit)) for query in some]

        find = self._named if by_name else self._ranked
        threads = min(len(queries) // _QUERIES_A_THREAD, os.cpu_count() or 1, _MAX_THREADS)
        if by_name or threads < 2:
            return search_each(queries)
        # tantivy ranks without the GIL. A pool that outlived the call would hang after a fork.
        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(search_each, (queries[n::threads] for n in range(threads))))
        return [parts[n % threads][n // threads] for n in range(len(queries))]

    def sample(self, count: int, seed: int) -> list[Hit]:
        hits = []
        for number in drawn_numbers(len(self), count, seed):
            segment = bisect_right(self._starts, number) - 1
            hits.append(self._hit(DocAddress(segment, number - self._starts[segment]), 1.0))
        return hits

    def _by_name(self, query: str, limit: int) -> list[Hit]:
        # Most queries name nothing, which the term dictionary tells for much less than a search.
        clauses = [
            Query.const_score_query(self._term(field, value), score)
            for field, value, score in name_matches(query)
            if self._searcher.doc_freq(field, value)
        ]
        return self._hits(Query.disjunction_max_query(clauses), limit) if clauses else []

    def _by_name_then_terms(self, query: str, limit: int) -> list[Hit]:
        clauses = [(Occur.Should, self._term("terms", term)) for term in query_terms(query)]
        similar = self._hits(Query.boolean_query(clauses), limit)
        return ranked(self._named(query, limit), similar, limit)

    def _hits(self, query: Query, limit: int) -> list[Hit]:
        found = self._searcher.search(query, limit, count=False).hits
        return [self._hit(address, score) for score, address in found]

    def _hit(self, address: DocAddress, score: float) -> Hit:
        stored = self._searcher.doc(address)
        return Hit(stored["title"][0], shortened(stored["text"][0].decode()), score)

    def _term(self, field: str, value: str) -> Query:
        return Query.term_query(self._schema, field, value, "freq" if field == "terms" else "basic")


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in NAME_FIELDS:
        builder.add_text_field(
            field, stored=field == "title", tokenizer_name="raw", index_option="basic"
        )
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_bytes_field("text", stored=True)
    return builder.build()


def _document(entry: Entry) -> tantivy.Document:
    document = tantivy.Document()
    for field, values in searchable(entry).items():
        for value in values:
            document.add_text(field, value)
    document.add_bytes("text", shortened(entry.text).encode())
    return document
