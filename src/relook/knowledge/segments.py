"""Opening tantivy's files: checked, since it trusts them, and with no write to their folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID

import tantivy
from pydantic import BaseModel
from zlib_ng import zlib_ng

from relook.errors import RelookError

_PARTS = ("term", "idx", "pos", "store", "fast", "fieldnorm")
_BYTES_A_READ = 1 << 20
# The usual temporary folder, and then the one that a read-only container still has.
_SCRATCH_PLACES = (None, "/dev/shm")


class _Segment(BaseModel):
    segment_id: UUID
    max_doc: int


class _Meta(BaseModel):
    segments: list[_Segment]


def open_segments(folder: Path, schema: tantivy.Schema) -> tuple[tantivy.Searcher, list[int]]:
    """A searcher, and the size of each segment, in the order that it numbers them."""
    meta = folder / "meta.json"
    with reading(meta):
        segments = _Meta.model_validate_json(meta.read_bytes()).segments
    files = [folder / f"{s.segment_id.hex}.{part}" for s in segments for part in _PARTS]
    for file in files:
        with reading(file):
            _check_sum(file)
    with _scratch_folder(folder) as scratch:
        for file in (meta, *files):
            Path(scratch, file.name).symlink_to(file.resolve())
        with reading(meta):
            index = tantivy.Index(schema, scratch)  # Refuses another schema.
            index.config_reader(reload_policy="manual")
            return index.searcher(), [segment.max_doc for segment in segments]


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Blames this file of an index for what goes wrong in the block."""
    try:
        yield
    except (FileNotFoundError, ValueError) as error:
        cause = "it is missing" if isinstance(error, OSError) else str(error).partition("\n")[0]
        raise RelookError(
            f"{file}: the index is damaged ({cause}). Copy it again, or build it again."
        ) from error


def _check_sum(file: Path) -> None:
    """A file ends with JSON that has the CRC of all before it, that JSON's length, and 4 bytes."""
    size = file.stat().st_size
    with file.open("rb") as opened, suppress(ValueError, LookupError, TypeError):
        opened.seek(max(size - 1000, 0))
        tail = opened.read()
        footer = tail[-8 - int.from_bytes(tail[-8:-4], "little") : -8]
        written, end, crc = json.loads(footer)["crc"], size - len(footer) - 8, 0
        opened.seek(0)
        for start in range(0, end, _BYTES_A_READ):
            crc = zlib_ng.crc32(opened.read(min(_BYTES_A_READ, end - start)), crc)
        if crc == written:
            return
    raise ValueError("it does not match its checksum")


def _scratch_folder(folder: Path) -> TemporaryDirectory[str]:
    """tantivy writes an empty lock file even to read, so it gets a folder of links."""
    for place in _SCRATCH_PLACES:
        with suppress(OSError):
            # Its watcher thread can write the lock again while the folder is being removed.
            return TemporaryDirectory(dir=place, ignore_cleanup_errors=True)
    raise RelookError(
        f"{folder} cannot be opened: that takes an empty lock file, and neither a temporary "
        "folder nor /dev/shm can be written. Set TMPDIR to any writable folder."
    )
