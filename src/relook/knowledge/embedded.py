"""A BM25 index in a folder, with no server."""

import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import tantivy
from tantivy import DocAddress, Occur, Query

from relook.document import Hit
from relook.io import read_json
from relook.knowledge.entries import Entry
from relook.knowledge.fields import NAME_FIELDS, name_matches, query_terms, ranked, searchable
from relook.knowledge.source import drawn_numbers

_CACHED_QUERIES = 4096


def build_embedded(subjects: Iterable[Entry], folder: Path) -> int:
    """Index the subjects in an empty folder, and count them."""
    count = 0
    writer = tantivy.Index(_schema(), str(folder)).writer(256_000_000, num_threads=1)
    for subject in subjects:
        writer.add_document(_document(subject))
        count += 1
    writer.commit()
    writer.wait_merging_threads()
    return count


class EmbeddedIndex:
    def __init__(self, folder: Path) -> None:
        self._schema, self._searcher = _open_read_only(folder)
        # The searcher numbers its segments in this order, and does not tell their sizes.
        segments = read_json(folder / "meta.json")["segments"]
        self._starts = list(accumulate((segment["max_doc"] for segment in segments), initial=0))
        self._cached = lru_cache(_CACHED_QUERIES)(self._search)  # The index never changes.
        self.search(["a"], 1)  # Some of the files are first read by a search.

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        return [list(self._cached(query, limit, by_name)) for query in queries]

    def sample(self, count: int, seed: int) -> list[Hit]:
        hits = []
        for number in drawn_numbers(self._starts[-1], count, seed):
            segment = bisect_right(self._starts, number) - 1
            hits.append(self._hit(DocAddress(segment, number - self._starts[segment]), 1.0))
        return hits

    def _search(self, query: str, limit: int, by_name: bool) -> list[Hit]:
        named = self._hits(self._by_name(query), limit)
        return named if by_name else ranked(named, self._hits(self._by_terms(query), limit), limit)

    def _hits(self, query: Query, limit: int) -> list[Hit]:
        found = self._searcher.search(query, limit, count=False).hits
        return [self._hit(address, score) for score, address in found]

    def _hit(self, address: DocAddress, score: float) -> Hit:
        stored = self._searcher.doc(address)
        return Hit(stored["title"][0], stored["text"][0].decode(), score)

    def _by_name(self, query: str) -> Query:
        return Query.disjunction_max_query(
            [
                Query.const_score_query(self._term(field, value), score)
                for field, value, score in name_matches(query)
            ]
        )

    def _by_terms(self, query: str) -> Query:
        terms = query_terms(query)
        return Query.boolean_query([(Occur.Should, self._term("terms", term)) for term in terms])

    def _term(self, field: str, value: str) -> Query:
        option = "freq" if field == "terms" else "basic"
        return Query.term_query(self._schema, field, value, index_option=option)


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in NAME_FIELDS:
        builder.add_text_field(
            field, stored=field == "title", tokenizer_name="raw", index_option="basic"
        )
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_bytes_field("text", stored=True)
    return builder.build()


def _document(subject: Entry) -> tantivy.Document:
    document = tantivy.Document()
    for field, values in searchable(subject).items():
        for value in values:
            document.add_text(field, value)
    document.add_bytes("text", subject.text.encode())
    return document


def _open_read_only(folder: Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    """tantivy writes a lock file even to read, so it gets a scratch folder of links."""
    # Its watcher thread can write the lock again while the folder is being removed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for file in folder.iterdir():
            if file.suffix != ".lock":
                Path(scratch, file.name).symlink_to(file.resolve())
        index = tantivy.Index.open(scratch)
        index.config_reader(reload_policy="manual")
        return index.schema, index.searcher()
