"""An index folder: an embedded index, or a note of where the knowledge is served."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from relook.errors import RelookError
from relook.io import read_json, replacing, write_json
from relook.knowledge.elasticsearch.indices import Indices
from relook.knowledge.elasticsearch.search import ServerIndex
from relook.knowledge.embedded import EmbeddedIndex, build_embedded
from relook.knowledge.entries import Entry
from relook.knowledge.outages import RestingSource
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.web import WebSearch
from relook.progress import counted
from relook.settings import Section, SourceSettings

INDEX_FORMAT = 1
_MANIFEST = "index.json"
_INDEX_FILE = re.compile(r"\..+|index\.json|meta\.json|[0-9a-f]{32}\..+")


class IndexManifest(Section):
    """On a server, `remote.index` is what gets searched, and `alias` follows each new build."""

    format_version: int = INDEX_FORMAT
    subjects: int | None = None
    remote: SourceSettings | None = None
    alias: str | None = None

    def __str__(self) -> str:
        if self.subjects is None:
            return "web search"
        return f"{self.subjects:,} subjects" + (f" as {self.remote.index}" if self.remote else "")


def build_index(
    subjects: Iterable[Entry],
    folder: Path,
    settings: SourceSettings | None = None,
    digest: str = "",
    *,
    live: bool = True,
) -> IndexManifest:
    """An earlier index stays whole if the build fails.

    On a server, `digest` names the index, and it gets the alias if it is `live`.
    """
    if not _is_empty_or_an_index(folder):
        raise RelookError(f"{folder} holds files that are not an index. Choose another folder.")
    subjects = counted(subjects, "subjects indexed")
    with replacing(folder) as draft:
        if settings is None or settings.source == "embedded":
            manifest = IndexManifest(subjects=build_embedded(subjects, draft))
        else:
            manifest = _build_remote(subjects, settings, digest, live)
        write_manifest(draft, manifest)
    return manifest


def open_source(folder: Path) -> KnowledgeSource:
    if remote := read_manifest(folder).remote:
        return RestingSource(ServerIndex(remote) if remote.is_server else WebSearch(remote))
    try:
        return EmbeddedIndex(folder)
    except ValueError as error:
        raise _damaged(folder, error) from error


def read_manifest(folder: Path) -> IndexManifest:
    if not (folder / _MANIFEST).is_file():
        raise RelookError(f"{folder} is not an index. Build one with `relook knowledge index`.")
    try:
        written = read_json(folder / _MANIFEST)
        if isinstance(written, dict) and written.get("format_version") != INDEX_FORMAT:
            raise RelookError(
                f"{folder}: the index has format {written.get('format_version')}, and this Relook "
                f"reads {INDEX_FORMAT}. Upgrade Relook."
            )
        return IndexManifest.model_validate(written)
    except ValueError as error:
        raise _damaged(folder, error) from error


def write_manifest(folder: Path, manifest: IndexManifest) -> None:
    write_json(folder / _MANIFEST, manifest.model_dump(exclude_none=True))


def _is_empty_or_an_index(folder: Path) -> bool:
    names = [file.name for file in folder.iterdir()] if folder.exists() else []
    if not all(map(_INDEX_FILE.fullmatch, names)):
        return False
    with suppress(RelookError):
        return not names or "meta.json" in names or read_manifest(folder).remote is not None
    return False


def _build_remote(
    subjects: Iterable[Entry], settings: SourceSettings, digest: str, live: bool
) -> IndexManifest:
    remote = SourceSettings(**settings.model_dump(include=set(SourceSettings.model_fields)))
    if remote.source == "web":
        WebSearch(remote).check()  # Fails now, not after the training.
        return IndexManifest(remote=remote)
    indices = Indices(remote)
    name = indices.name_for(digest)
    return IndexManifest(
        subjects=indices.publish(name, subjects, live=live),
        remote=remote.model_copy(update={"index": name}),
        alias=remote.index,
    )


def _damaged(folder: Path, error: ValueError) -> RelookError:
    cause = str(error).partition("\n")[0]
    return RelookError(f"{folder}: the index is damaged ({cause}). Build it again.")
