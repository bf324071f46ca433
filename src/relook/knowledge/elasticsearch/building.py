"""Filling a new index on a server."""

import secrets
import time
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

from relook.knowledge import outages
from relook.knowledge.elasticsearch.connection import Connection, RequestError
from relook.knowledge.entries import Entry
from relook.knowledge.ranking import NAME_FIELDS, searchable
from relook.knowledge.source import SourceError, shortened

_ENTRIES_A_BATCH = 1000
_MOST_BYTES, _FEWEST_BYTES = 5_000_000, 1000  # Of a request. Hosted servers may stop at 10 MiB.
# One shard keeps BM25's statistics exact.
_SETTINGS = {"number_of_shards": 1, "auto_expand_replicas": "0-1", "refresh_interval": "-1"}
_PROPERTIES = {
    # Lucene refuses a term of over 32,766 bytes.
    **{f: {"type": "keyword", "doc_values": False, "ignore_above": 8000} for f in NAME_FIELDS},
    "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
    "text": {"type": "text", "index": False},
    "order": {"type": "long"},
}


def create_index(server: Connection, name: str) -> str:
    """An empty index, called NAME-RANDOM."""

    def create(body: dict[str, Any]) -> str:
        index = f"{name}-{secrets.token_hex(4)}"
        server.client.indices.create(index=index, body=body)
        return index

    plain = {"dynamic": "strict", "properties": _PROPERTIES, "_meta": {"started": time.time()}}
    lean = {**plain, "_source": {"includes": ["title", "text"]}}
    try:
        return server.ask(partial(create, {"settings": _SETTINGS, "mappings": lean}))
    except RequestError:  # Elastic Serverless decides for itself how an index is stored.
        return server.ask(partial(create, {"mappings": plain}))


def fill_index(server: Connection, index: str, entries: Iterable[Entry]) -> int:
    """Send the entries, and count them. With fixed ids, one that is sent again is there once."""
    documents = (
        {"_id": str(n), "_source": {**searchable(entry), "text": shortened(entry.text), "order": n}}
        for n, entry in enumerate(entries)
    )
    sent, limit = 0, _MOST_BYTES
    while batch := list(islice(documents, _ENTRIES_A_BATCH)):
        limit = _send_within(server, index, batch, limit)
        sent += len(batch)
    server.ask(partial(server.client.indices.refresh, index=index))
    return sent


def _send_within(server: Connection, index: str, batch: list[dict[str, Any]], limit: int) -> int:
    """Halves the bytes of a request until the server takes it, and tells where that ended."""
    while limit >= _FEWEST_BYTES:
        try:
            server.ask(partial(_send, server, index, batch, limit))
            return limit
        except RequestError as error:
            if error.status != 413:
                raise
            limit //= 2
    largest = max((document["_source"] for document in batch), key=lambda d: len(str(d)))
    raise SourceError(
        f"{server.name} refuses the entry {largest['title'][0][:80]!r} as too large. Give it fewer "
        "facts, or raise http.max_content_length on the server and the limit of any proxy."
    )


def _send(server: Connection, index: str, batch: list[dict[str, Any]], limit: int) -> None:
    """After a 429, the client backs off, and sends only what was turned away."""
    failures = server.bulk(
        server.client,
        batch,
        index=index,
        chunk_size=len(batch),
        max_chunk_bytes=limit,
        max_retries=len(outages.BUILD_PAUSES),
        initial_backoff=min(outages.BUILD_PAUSES),
        max_backoff=max(outages.BUILD_PAUSES),
        raise_on_error=False,
        yield_ok=False,
    )
    for _, item in failures:
        raise server.failure(item["index"]["status"], str(item["index"].get("error")))
