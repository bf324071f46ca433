"""An index folder: the table of names, and an embedded index or a note of where one is served."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from relook.errors import RelookError
from relook.io import read_json, replacing, write_json
from relook.knowledge.addresses import is_the_users, redirected
from relook.knowledge.elasticsearch.indices import Indices
from relook.knowledge.elasticsearch.search import ServerIndex
from relook.knowledge.embedded import EmbeddedIndex, build_embedded
from relook.knowledge.entries import Entry
from relook.knowledge.names.table import NameTableWriter
from relook.knowledge.outages import CircuitBreaker
from relook.knowledge.segments import reading
from relook.knowledge.source import KnowledgeSource
from relook.progress import counted
from relook.settings import Section, SourceSettings

INDEX_FORMAT = 1
NAMES = "names"
_MANIFEST = "index.json"
_INDEX_FILE = re.compile(r"\..+|index\.json|meta\.json|names|[0-9a-f]{32}\..+")


class IndexManifest(Section):
    """On a server, `remote.index` is what gets searched, and `alias` follows each new build."""

    format_version: int = INDEX_FORMAT
    subjects: int | None = None
    remote: SourceSettings | None = None
    alias: str | None = None
    names_only: bool | None = None

    def __str__(self) -> str:
        if self.subjects is None:
            return "web search"
        return f"{self.subjects:,} entries" + (f" as {self.remote.index}" if self.remote else "")


def build_index(
    entries: Iterable[Entry],
    folder: Path,
    settings: SourceSettings | None = None,
    digest: str = "",
    *,
    live: bool = True,
    take_over: bool = True,
    searched: bool = True,
) -> IndexManifest:
    """An earlier index stays whole if the build fails.

    An embedded index that will not be `searched` gets only its names, in half the time.
    On a server, `digest` names the index, and it gets the alias if it is `live`. Without
    `take_over`, it gets it only from the index that the folder has named so far.
    """
    if not _is_empty_or_an_index(folder):
        raise RelookError(f"{folder} holds files that are not an index. Choose another folder.")
    previous = None
    with suppress(RelookError):  # A build is also how a damaged folder is mended.
        previous = index_name(folder)
    entries = counted(entries, "entries indexed")
    with replacing(folder) as draft:
        names = NameTableWriter(draft / NAMES)
        entries = _noted(entries, names)
        if settings and settings.source != "embedded":
            manifest = _build_remote(entries, settings, digest, previous, live, take_over)
        elif searched:
            manifest = IndexManifest(subjects=build_embedded(entries, draft))
        else:
            manifest = IndexManifest(subjects=sum(1 for _ in entries), names_only=True)
        deque(entries, 0)  # A server that has the index already has read none.
        names.close()
        write_manifest(draft, manifest)
    return manifest


def open_source(folder: Path) -> KnowledgeSource:
    manifest = read_manifest(folder)
    if (remote := manifest.remote) and remote.is_server:
        trusted = is_the_users(redirected(remote))  # The folder may be a stranger's.
        return CircuitBreaker(partial(ServerIndex, remote, trusted=trusted))
    if remote:
        from relook.knowledge.web import WebSearch  # Slow to import.

        return CircuitBreaker(partial(WebSearch, remote))
    if manifest.names_only:
        raise RelookError(
            f"{folder} holds only the names, since its model searches nothing. Build an index "
            "from the files with `relook knowledge index`."
        )
    index = EmbeddedIndex(folder)
    with reading(folder / _MANIFEST):
        if len(index) != manifest.subjects:
            raise ValueError(f"it counts {manifest.subjects} entries, and meta.json {len(index)}")
    return index


def read_manifest(folder: Path) -> IndexManifest:
    if not (folder / _MANIFEST).is_file():
        raise RelookError(
            f"{folder} is not an index: it has no {_MANIFEST}. "
            "Build one with `relook knowledge index`."
        )
    with reading(folder / _MANIFEST):
        written = read_json(folder / _MANIFEST)
        if isinstance(written, dict) and written.get("format_version") != INDEX_FORMAT:
            raise RelookError(
                f"{folder / _MANIFEST}: the index has format {written.get('format_version')}, "
                f"and this Relook reads {INDEX_FORMAT}. Upgrade Relook."
            )
        manifest = IndexManifest.model_validate(written)
        if manifest.remote and not manifest.remote.url:
            raise ValueError("`remote` has no address")
        return manifest


def index_name(folder: Path) -> str | None:
    """The name of the index on a server that the folder is a note of, if it is one."""
    remote = read_manifest(folder).remote if (folder / _MANIFEST).is_file() else None
    return remote.index if remote and remote.is_server else None


def write_manifest(folder: Path, manifest: IndexManifest) -> None:
    write_json(folder / _MANIFEST, manifest.model_dump(exclude_none=True))


def _noted(entries: Iterable[Entry], names: NameTableWriter) -> Iterator[Entry]:
    for entry in entries:
        names.add(entry)
        yield entry


def _is_empty_or_an_index(folder: Path) -> bool:
    names = [file.name for file in folder.iterdir()] if folder.exists() else []
    if not all(map(_INDEX_FILE.fullmatch, names)):
        return False
    with suppress(RelookError):
        if not names or "meta.json" in names:
            return True
        manifest = read_manifest(folder)
        return bool(manifest.remote or manifest.names_only)
    return False


def _build_remote(
    entries: Iterable[Entry],
    settings: SourceSettings,
    digest: str,
    previous: str | None,
    live: bool,
    take_over: bool,
) -> IndexManifest:
    remote = SourceSettings(**settings.model_dump(include=set(SourceSettings.model_fields)))
    if remote.source == "web":
        from relook.knowledge.web import WebSearch

        WebSearch(remote).check()  # Fails now, not after the training.
        return IndexManifest(remote=remote)
    indices = Indices(remote)
    name = indices.name_for(digest)
    count = indices.publish(name, entries)
    if live:
        indices.promote(name, previous, take_over=take_over)
    return IndexManifest(
        subjects=count, remote=remote.model_copy(update={"index": name}), alias=remote.index
    )
