"""The indices behind one alias.

A build fills ALIAS-DIGEST-RANDOM. Only when that is whole does it get the name ALIAS-DIGEST,
which models search, and the alias itself. So nobody ever searches half an index.
"""

import re
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from relook.knowledge.elasticsearch.connection import Connection
from relook.knowledge.entries import Entry
from relook.knowledge.fields import NAME_FIELDS, searchable
from relook.knowledge.source import SourceError
from relook.settings import SourceSettings

_SUBJECTS_A_REQUEST = 1000
_BUILD_TIMEOUT = 300.0
_LONGEST_BUILD_SECONDS = 24 * 3600
# One shard keeps BM25's statistics exact.
_SETTINGS = {"number_of_shards": 1, "auto_expand_replicas": "0-1", "refresh_interval": "-1"}
_MAPPINGS = {
    "dynamic": "strict",
    "_source": {"includes": ["title", "text"]},
    "properties": {
        # Lucene refuses a term of over 32,766 bytes.
        **{f: {"type": "keyword", "doc_values": False, "ignore_above": 8000} for f in NAME_FIELDS},
        "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
        "text": {"type": "text", "index": False},
        "order": {"type": "long"},
    },
}


@dataclass(frozen=True)
class Build:
    index: str
    aliases: set[str]
    started: float
    subjects: int | None  # None until the build has ended.


class Indices:
    def __init__(self, settings: SourceSettings) -> None:
        self._alias = settings.index
        self._server = Connection(settings)
        self._slow = Connection(settings, timeout=_BUILD_TIMEOUT).client

    def name_for(self, digest: str) -> str:
        return f"{self._alias}-{digest[:16]}"

    def is_ready(self, name: str, *, live: bool) -> bool:
        """Whether the index is whole and, if it should be `live`, has the alias."""
        build = self._whole(name)
        return build is not None and (self._alias in build.aliases or not live)

    def publish(self, name: str, subjects: Iterable[Entry], *, live: bool) -> int:
        """Build the index unless it is there, give it its names in one step, and count it."""
        whole = self._whole(name)
        index = whole.index if whole else self._build(name, subjects)
        names = {name, self._alias} if live else {name}
        actions: list[dict[str, Any]] = []
        for other in (build for build in self.builds() if build.index != index):
            if name in other.aliases:  # A damaged copy. Its holders get the new one.
                names |= other.aliases
                actions.append({"remove_index": {"index": other.index}})
            elif live and self._alias in other.aliases:
                actions.append({"remove": {"index": other.index, "alias": self._alias}})
        self._change_aliases([*actions, {"add": {"index": index, "aliases": sorted(names)}}])
        return self._count(index)

    def hold(self, name: str, holder: str) -> None:
        """Keep an index from being cleaned up, also by those who cannot ask its holder."""
        if (build := self._whole(name)) is None:
            raise self._server.failure(404, f"{name} is missing or incomplete")
        self._change_aliases([{"add": {"index": build.index, "alias": f"{name}-held-by-{holder}"}}])

    def clean(self, needed: Collection[str], holder: str) -> Iterator[str]:
        """Remove and name each index that is not live, needed, held by another or being built."""
        for build in self.builds():
            name = build.index.rpartition("-")[0]
            if name in build.aliases:
                wanted = name in needed or bool(build.aliases - {name, f"{name}-held-by-{holder}"})
            else:
                wanted = bool(build.aliases) or time.time() - build.started < _LONGEST_BUILD_SECONDS
            if not wanted:
                self._delete(build.index)
                yield build.index

    def _build(self, name: str, subjects: Iterable[Entry]) -> str:
        def create() -> str:
            index = f"{name}-{secrets.token_hex(4)}"
            self._slow.indices.create(
                index=index, body={"settings": _SETTINGS, "mappings": _MAPPINGS}
            )
            return index

        index = self._server.ask(create)
        try:
            self._fill(index, subjects)
        except BaseException:
            with suppress(SourceError):
                self._delete(index)
            raise
        return index

    def _fill(self, index: str, subjects: Iterable[Entry]) -> None:
        documents = (
            {**searchable(subject), "text": subject.text, "order": number}
            for number, subject in enumerate(subjects)
        )
        sent = 0
        while batch := list(islice(documents, _SUBJECTS_A_REQUEST)):
            self._server.ask(partial(self._send, index, batch))
            sent += len(batch)
        self._server.ask(partial(self._slow.indices.refresh, index=index))
        if (stored := self._count(index)) != sent:
            raise self._server.failure(500, f"{index} has {stored:,} of {sent:,} subjects")
        mark = {"_meta": {"relook_subjects": sent}}
        self._server.ask(partial(self._slow.indices.put_mapping, index=index, body=mark))

    def _send(self, index: str, documents: list[dict[str, Any]]) -> None:
        """With fixed ids, a batch that is sent again adds nothing twice."""
        body = [line for d in documents for line in ({"index": {"_id": str(d["order"])}}, d)]
        for item in self._slow.bulk(index=index, body=body)["items"]:
            if error := item["index"].get("error"):
                raise self._server.failure(item["index"]["status"], error["reason"] or "")

    def builds(self) -> list[Build]:
        found = self._server.ask(partial(self._server.client.indices.get, index=f"{self._alias}-*"))
        ours = re.compile(rf"{re.escape(self._alias)}-[0-9a-f]{{16}}-[0-9a-f]{{8}}")
        return [
            Build(
                index,
                set(found[index]["aliases"]),
                int(found[index]["settings"]["index"]["creation_date"]) / 1000,
                found[index]["mappings"].get("_meta", {}).get("relook_subjects"),
            )
            for index in filter(ours.fullmatch, found)
        ]

    def _whole(self, name: str) -> Build | None:
        named = (build for build in self.builds() if name in build.aliases)
        return next((b for b in named if b.subjects == self._count(b.index)), None)

    def _count(self, index: str) -> int:
        return self._server.ask(lambda: self._server.client.count(index=index)["count"])

    def _delete(self, index: str) -> None:
        self._server.ask(
            partial(self._server.client.indices.delete, index=index, ignore_unavailable=True)
        )

    def _change_aliases(self, actions: list[dict[str, Any]]) -> None:
        self._server.ask(partial(self._slow.indices.update_aliases, body={"actions": actions}))
