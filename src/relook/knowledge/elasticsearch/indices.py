"""The indices behind one alias.

A build fills ALIAS-DIGEST-RANDOM. Only when that is whole does it get the name ALIAS-DIGEST,
which models search, and the alias itself. So nobody ever searches half an index.

Workspaces may share an alias. Each goes by the name in its own index folder: it moves the alias
only from there, and removes only the indices that this one has replaced. A copy of a workspace has
the same name in its folder, so an index also notes which workspace promoted it.
"""

import hashlib
import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from relook.errors import RelookError, warn
from relook.knowledge.elasticsearch.building import create_index, fill_index
from relook.knowledge.elasticsearch.connection import Connection
from relook.knowledge.entries import Entry
from relook.knowledge.source import SourceError
from relook.settings import SourceSettings

_LONGEST_BUILD_SECONDS = 24 * 3600
_COUNT, _REPLACED, _OWNER = "relook_subjects", "replaced", "owner"


@dataclass(frozen=True)
class Build:
    index: str
    aliases: set[str]
    # When it started. Once it has ended, its entry count, its owner and what it has replaced.
    meta: dict[str, Any]

    @property
    def name(self) -> str:
        return self.index.rpartition("-")[0]

    @property
    def started(self) -> float:
        return self.meta["started"]

    @property
    def replaced(self) -> set[str]:
        return set(self.meta.get(_REPLACED, []))

    @property
    def is_anothers(self) -> bool:
        return _OWNER in self.meta and set(self.meta[_OWNER]).isdisjoint(_this_workspace())


class Indices:
    def __init__(self, settings: SourceSettings) -> None:
        self._alias = settings.index
        self._server = Connection(settings)
        self._builder = Connection(settings, building=True)

    def name_for(self, digest: str) -> str:
        return f"{self._alias}-{digest[:16]}"

    def is_ready(self, name: str, *, live: bool) -> bool:
        """Whether the index is whole and, for a `live` run, the alias is in use. Not by which."""
        in_use = not live or any(self._alias in build.aliases for build in self.builds())
        return in_use and self._whole(name) is not None

    def publish(self, name: str, entries: Iterable[Entry]) -> int:
        """Build the index unless it is there, give it its name, and count it."""
        build = self._whole(name) or self._build(name, entries)
        damaged = [b for b in self.builds() if name in b.aliases and b.index != build.index]
        names = {name}.union(*(copy.aliases for copy in damaged))  # Its holders get the new one.
        self._change_aliases(
            *({"remove_index": {"index": copy.index}} for copy in damaged),
            {"add": {"index": build.index, "aliases": sorted(names)}},
        )
        return build.meta[_COUNT]

    def promote(self, name: str, previous: str | None, *, take_over: bool) -> None:
        """Put a published index in the place of `previous`, which includes the alias if it has it.

        From any other index, or another workspace's, the alias is taken only with `take_over`.
        """
        builds, new = self.builds(), self._existing(name)
        rest = [build for build in builds if build.index != new.index]
        old = next((b for b in rest if previous in b.aliases and not b.is_anothers), None)
        live = [build for build in rest if self._alias in build.aliases]
        others = [] if take_over else [build.name for build in live if build is not old]
        meta = dict(new.meta)
        if old:
            replaced = {old.name, *old.replaced, *new.replaced} & {build.name for build in builds}
            meta[_REPLACED] = sorted(replaced - {name})
        if take_over or not new.is_anothers or not (others or self._alias in new.aliases):
            meta[_OWNER] = _this_workspace()
        self._write_meta(new.index, meta)
        if others:
            warn(
                f"the alias {self._alias} stays with {others[0]}, which is newer or another "
                f"workspace's. Your model searches {name}. To have an alias of your own, change "
                "knowledge.index. To take this one, run `relook knowledge index` here."
            )
            return
        self._change_aliases(
            *({"remove": {"index": build.index, "alias": self._alias}} for build in live),
            {"add": {"index": new.index, "alias": self._alias}},
        )

    def hold(self, name: str, holder: str) -> None:
        """Keep an index from being cleaned up, also by those who cannot ask its holder."""
        index = self._existing(name).index
        self._change_aliases({"add": {"index": index, "alias": f"{name}-held-by-{holder}"}})

    def clean(
        self, current: str | None, needed: Collection[str], holder: str, named: Collection[str]
    ) -> Iterator[str]:
        """Remove abandoned builds, `named` ones, and older ones that `current` has replaced.

        None goes that is live, needed, or held by another. Yields lines for people.
        """
        builds = self.builds()
        if unknown := set(named).difference(*((build.name, build.index) for build in builds)):
            raise RelookError(
                f"{self._server.name} has no build {min(unknown)} of {self._alias}. "
                "Run `relook knowledge clean` for the names."
            )
        ours = next((build for build in builds if current in build.aliases), None)
        for build in builds:
            name = build.name
            chosen = name in named or build.index in named
            if name in build.aliases:
                used = name in needed or bool(build.aliases - {name, f"{name}-held-by-{holder}"})
                old = ours is not None and name in ours.replaced and build.started < ours.started
            else:
                used = bool(build.aliases) or time.time() - build.started < _LONGEST_BUILD_SECONDS
                old = True
            if not used and (old or chosen):
                self._delete(build.index)
                yield f"removed {build.index}"
            elif not used:
                yield f"kept {name}: it may be newer, or another's. Name it to remove it."
            elif chosen:
                yield f"kept {name}: it is in use."

    def builds(self) -> list[Build]:
        def read() -> list[Build]:
            found = self._server.client.indices.get(index=f"{self._alias}-*")
            return [_build_of(index, found[index]) for index in filter(ours.fullmatch, found)]

        ours = re.compile(rf"{re.escape(self._alias)}-[0-9a-f]{{16}}-[0-9a-f]{{8}}")
        return self._server.ask(read)

    def _build(self, name: str, entries: Iterable[Entry]) -> Build:
        started, index = time.time(), create_index(self._builder, name)
        try:
            sent = fill_index(self._builder, index, entries)
            if (stored := _count(self._builder, index)) != sent:
                raise self._server.failure(500, f"{index} has {stored:,} of {sent:,} entries")
            self._write_meta(index, meta := {"started": started, _COUNT: sent})
        except BaseException:
            with suppress(SourceError):
                self._delete(index)
            raise
        return Build(index, set(), meta)

    def _whole(self, name: str) -> Build | None:
        named = (build for build in self.builds() if name in build.aliases)
        return next((b for b in named if b.meta.get(_COUNT) == _count(self._server, b.index)), None)

    def _existing(self, name: str) -> Build:
        if (build := self._whole(name)) is None:
            raise self._server.failure(404, f"{name} is missing or incomplete")
        return build

    def _delete(self, index: str) -> None:
        self._server.ask(
            partial(self._server.client.indices.delete, index=index, ignore_unavailable=True)
        )

    def _write_meta(self, index: str, meta: dict[str, Any]) -> None:
        put = self._builder.client.indices.put_mapping
        self._builder.ask(partial(put, index=index, body={"_meta": meta}))

    def _change_aliases(self, *actions: dict[str, Any]) -> None:
        """All in one step."""
        update = self._builder.client.indices.update_aliases
        self._builder.ask(partial(update, body={"actions": list(actions)}))


def _this_workspace() -> list[str]:
    """Two marks of the current folder. A move keeps one, a restore the other, a copy neither."""
    marks = (bytes(Path.cwd()), b"%d" % Path.cwd().stat().st_ino)
    return [hashlib.sha256(mark).hexdigest()[:16] for mark in marks]


def _build_of(index: str, found: dict[str, Any]) -> Build:
    meta = found["mappings"].get("_meta", {})
    if "started" not in meta:  # Builds by earlier releases did not note it.
        meta["started"] = int(found["settings"]["index"]["creation_date"]) / 1000
    return Build(index, set(found["aliases"]), meta)


def _count(server: Connection, index: str) -> int:
    return server.ask(lambda: server.client.count(index=index)["count"])
