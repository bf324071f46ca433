"""A BM25 index in a folder, with no server."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from relook.errors import RelookError
from relook.knowledge.source import Hit
from relook.knowledge.subjects import Subject
from relook.knowledge.terms import fold, search_terms, without_sense
from relook.storage import read_json, replacing, write_json

INDEX_FORMAT = 1
MAX_QUERY_TERMS = 512
_MANIFEST = "index.json"
_INDEX_FILE = re.compile(r"\..+|index\.json|meta\.json|[0-9a-f]{32}\..+")
# How a query can name a subject, closest first.
_NAME_FIELDS = ("title", "folded_title", "bare_title", "aliases")


def build_index(subjects: Iterable[Subject], folder: Path) -> int:
    """Index the subjects and count them. An earlier index stays whole if the build fails."""
    names = [file.name for file in folder.iterdir()] if folder.exists() else []
    if names and not ("meta.json" in names and all(map(_INDEX_FILE.fullmatch, names))):
        raise RelookError(f"{folder} holds files that are not an index. Choose another folder.")
    count = 0
    with replacing(folder) as draft:
        writer = tantivy.Index(_schema(), str(draft)).writer(256_000_000, num_threads=1)
        for subject in subjects:
            writer.add_document(_document(subject))
            count += 1
        writer.commit()
        writer.wait_merging_threads()
        write_json(draft / _MANIFEST, {"format_version": INDEX_FORMAT, "subjects": count})
    return count


class EmbeddedIndex:
    def __init__(self, folder: Path) -> None:
        if not (folder / _MANIFEST).is_file():
            raise RelookError(f"{folder} is not an index. Build one with `relook knowledge index`.")
        try:
            version = read_json(folder / _MANIFEST).get("format_version")
            if version != INDEX_FORMAT:
                raise RelookError(
                    f"{folder}: the index has format {version}, and this Relook reads "
                    f"{INDEX_FORMAT}. Upgrade Relook."
                )
            self._schema, self._searcher = _open_read_only(folder)
            self._search("a", 1)  # Some of the files are first read by a search.
        except ValueError as error:
            raise RelookError(
                f"{folder}: the index is damaged ({error}). Build it again."
            ) from error

    def search(self, queries: Sequence[str], limit: int) -> list[list[Hit]]:
        return [self._search(query.encode("utf-8", "replace").decode(), limit) for query in queries]

    def _search(self, query: str, limit: int) -> list[Hit]:
        """Subjects that the query names, then the best by BM25. Nothing is parsed as syntax."""
        terms = list(dict.fromkeys(search_terms(query)))[:MAX_QUERY_TERMS]
        by_terms = Query.boolean_query([(Occur.Should, self._term("terms", t)) for t in terms])
        similar = self._searcher.search(by_terms, limit, count=False).hits
        named = self._searcher.search(self._by_name(query), limit, count=False).hits
        ceiling = similar[0][0] if similar else 0.0
        hits: dict[str, Hit] = {}
        for score, address in [*((ceiling + rank, place) for rank, place in named), *similar]:
            stored = self._searcher.doc(address)
            title = stored["title"][0]
            hits.setdefault(title, Hit(title, stored["text"][0].decode(), round(score, 4)))
        return list(hits.values())[:limit]

    def _by_name(self, query: str) -> Query:
        return Query.disjunction_max_query(
            [
                Query.const_score_query(
                    self._term(field, query if field == "title" else fold(query)),
                    len(_NAME_FIELDS) - distance,
                )
                for distance, field in enumerate(_NAME_FIELDS)
            ]
        )

    def _term(self, field: str, value: str) -> Query:
        option = "freq" if field == "terms" else "basic"
        return Query.term_query(self._schema, field, value, index_option=option)


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in _NAME_FIELDS:
        builder.add_text_field(
            field, stored=field == "title", tokenizer_name="raw", index_option="basic"
        )
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_bytes_field("text", stored=True)
    return builder.build()


def _document(subject: Subject) -> tantivy.Document:
    text, folded = subject.text, fold(subject.title)
    document = tantivy.Document()
    document.add_text("title", subject.title)
    document.add_text("folded_title", folded)
    if (bare := without_sense(folded)) != folded:
        document.add_text("bare_title", bare)
    for alias in subject.aliases:
        document.add_text("aliases", fold(alias))
    document.add_text("terms", " ".join(search_terms(f"{subject.title} {text}")))
    document.add_bytes("text", text.encode())
    return document


def _open_read_only(folder: Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    """tantivy writes a lock file even to read, so it gets a scratch folder of links."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in folder.iterdir():
            if file.suffix != ".lock":
                Path(scratch, file.name).symlink_to(file.resolve())
        index = tantivy.Index.open(scratch)
        index.config_reader(reload_policy="manual")
        return index.schema, index.searcher()
