"""The indices behind one alias. Each is named for its content, and goes live only when whole."""

import re
import time
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from relook.knowledge.fields import NAME_FIELDS, searchable
from relook.knowledge.server.connection import Connection
from relook.knowledge.subjects import Subject
from relook.settings import SourceSettings

_DIGEST_LENGTH = 16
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


class Indices:
    def __init__(self, settings: SourceSettings) -> None:
        self._alias = settings.index
        self._server = Connection(settings)
        self._slow_server = Connection(settings.model_copy(update={"timeout": _BUILD_TIMEOUT}))
        self._api = self._slow_server.client.indices

    def name_for(self, digest: str) -> str:
        return f"{self._alias}-{digest[:_DIGEST_LENGTH]}"

    def is_live(self, name: str) -> bool:
        described = self._described().get(name)
        return bool(described and self._alias in described["aliases"] and self._is_whole(name))

    def publish(self, name: str, subjects: Iterable[Subject]) -> int:
        """Build the index unless it is there, point the alias at it, and count its subjects."""
        if not self._is_whole(name):
            self._build(name, subjects)
        old = [n for n, index in self._described().items() if self._alias in index["aliases"]]
        self._change_aliases(
            [("remove", other, self._alias) for other in old if other != name]
            + [("add", name, self._alias)]
        )
        return self._count(name)

    def hold(self, name: str, holder: str) -> None:
        """Keep an index from being cleaned up, also by those who cannot ask its holder."""
        self._change_aliases([("add", name, f"{name}-held-by-{holder}")])

    def clean(self, needed: Collection[str], holder: str) -> Iterator[str]:
        """Remove and name each index that is not live, needed, held by another or being built."""
        for name, index in self._described().items():
            aliases = index["aliases"].keys() - {f"{name}-held-by-{holder}"}
            age = time.time() - int(index["settings"]["index"]["creation_date"]) / 1000
            building = _subjects_in(index) is None and age < _LONGEST_BUILD_SECONDS
            if not (aliases or building or name in needed):
                self._server.ask(partial(self._api.delete, index=name, ignore_unavailable=True))
                yield name

    def _build(self, name: str, subjects: Iterable[Subject]) -> None:
        def start_afresh() -> None:
            self._api.delete(index=name, ignore_unavailable=True)
            self._api.create(index=name, body={"settings": _SETTINGS, "mappings": _MAPPINGS})

        self._server.ask(start_afresh)
        documents = (
            {**searchable(subject), "text": subject.text, "order": number}
            for number, subject in enumerate(subjects)
        )
        sent = 0
        while batch := list(islice(documents, _SUBJECTS_A_REQUEST)):
            self._server.ask(partial(self._send, name, batch))
            sent += len(batch)
        self._server.ask(partial(self._api.refresh, index=name))
        if (stored := self._count(name)) != sent:
            raise self._server.failure(500, f"{name} has {stored:,} of {sent:,} subjects")
        mark = {"_meta": {"relook_subjects": sent}}
        self._server.ask(partial(self._api.put_mapping, index=name, body=mark))

    def _send(self, name: str, documents: list[dict[str, Any]]) -> None:
        """With fixed ids, a batch that is sent again adds nothing twice."""
        body = [line for d in documents for line in ({"index": {"_id": str(d["order"])}}, d)]
        for item in self._slow_server.client.bulk(index=name, body=body)["items"]:
            if error := item["index"].get("error"):
                raise self._server.failure(item["index"]["status"], error["reason"] or "")

    def _described(self) -> dict[str, Any]:
        found = self._server.ask(partial(self._server.client.indices.get, index=f"{self._alias}-*"))
        ours = re.compile(rf"{re.escape(self._alias)}-[0-9a-f]{{{_DIGEST_LENGTH}}}")
        return {name: found[name] for name in found if ours.fullmatch(name)}

    def _is_whole(self, name: str) -> bool:
        index = self._described().get(name)
        return index is not None and _subjects_in(index) == self._count(name)

    def _count(self, name: str) -> int:
        return self._server.ask(partial(self._server.client.count, index=name))["count"]

    def _change_aliases(self, changes: list[tuple[str, str, str]]) -> None:
        """All at once, so that the alias never names no index."""
        actions = [{verb: {"index": index, "alias": alias}} for verb, index, alias in changes]
        self._server.ask(partial(self._api.update_aliases, body={"actions": actions}))


def _subjects_in(index: dict[str, Any]) -> int | None:
    """None until the index's build has ended."""
    return index["mappings"].get("_meta", {}).get("relook_subjects")
