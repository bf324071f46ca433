"""A preset's corpus, from its pinned addresses or from a local copy."""

import gzip
import hashlib
import io
import urllib.request
import zipfile
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from xopen import xopen

from relook.errors import RelookError
from relook.io import to_json
from relook.lines import READ_ERRORS
from relook.pipeline.presets.preset import DataFile, Preset

UPSTREAM = "https://raw.githubusercontent.com"
_MAX_BYTES = 100_000_000  # Far over any preset's file. Whatever is cut here fails its hash.


def fetch(
    file: DataFile, folder: Path, *, copy: Path | None = None, mirror: str = UPSTREAM
) -> Path:
    """Put the file under `folder`. Nothing is written unless its hash is right."""
    target = folder / file.path
    source = copy / file.path if copy else f"{mirror.rstrip('/')}/{quote(file.address)}"
    with suppress(*READ_ERRORS):
        if _is_intact(_read(target), file):
            return target
    try:
        content = _read(source) if isinstance(source, Path) else _download(source, file.zip_member)
    except (*READ_ERRORS, HTTPException, ValueError, zipfile.BadZipFile) as error:
        raise RelookError(
            f"{source}: cannot be fetched ({error}). Try again, or give --from a local copy."
        ) from error
    if not _is_intact(content, file):
        raise RelookError(
            f"{source}: its SHA-256 is not the pinned {file.sha256}. Use another copy."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}")
    with xopen(draft, "wb", compresslevel=1, threads=0) as written:
        written.write(content)
    return draft.replace(target)


def fetch_lists(preset: Preset, folder: Path, *, copy: Path | None, mirror: str) -> Path:
    """The preset's lists of bare names, as one knowledge file that gives each name its type."""
    entries = [
        {"title": name, "type": kind}
        for kind, files in preset.lists.items()
        for file in files.values()
        for name in fetch(file, folder, copy=copy, mirror=mirror).read_text("utf-8").splitlines()
        if name.strip()
    ]
    target = folder / str(preset.knowledge)
    with xopen(target, "wt", encoding="utf-8", threads=0) as written:
        written.writelines(f"{to_json(entry)}\n" for entry in entries)
    return target


def _is_intact(content: bytes, file: DataFile) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def _read(path: Path) -> bytes:
    with xopen(path, "rb", threads=0) as file:
        return file.read(_MAX_BYTES)


def _download(address: str, zip_member: str | None) -> bytes:
    with urllib.request.urlopen(address, timeout=30) as response:
        content: bytes = response.read(_MAX_BYTES)
    if zip_member is None:
        return gzip.decompress(content) if address.endswith(".gz") else content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if PurePosixPath(name).name == zip_member:
                return archive.open(name).read(_MAX_BYTES)
    raise ValueError(f"the archive has no {zip_member}")
