"""Finds a name table's rows by id, or by the character n-grams of their name.

Names are filed under MinHash keys. Two names share one of these with a chance that rises steeply
with the share of n-grams that they have in common, so a search reads little of a large table.
"""

import re
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from relook.arrays import Ints, offsets_of
from relook.knowledge.names.keys import code_points, name_key
from relook.knowledge.names.storage import OpenArray, damaged, mapped

# Names with 60% of their n-grams in common share a key 19 times in 20.
_BANDS, _BAND_HASHES = 12, 3
_MULTIPLIERS = np.array(
    [pow(0x2C9277B5, n + 1, 2**32) for n in range(_BANDS * _BAND_HASHES)], np.uint32
)
_CANDIDATES = 16
_HASHED_AT_ONCE = 256  # Names. Their products then stay in the CPU's cache.
_MOST_ROWS = 1000  # Of one key. Numbered series can put a whole table under one.
_POSTING = np.dtype([("row", "<u4"), ("check", "<u2")])
_PUNCTUATION = re.compile(r"[-.,:;/_()\[\]·]+")
_WIDE = "\u2e80"  # From here on a character says as much as several letters.


def grams(name: str) -> set[str]:
    """Trigrams, or bigrams in Chinese and Japanese. Punctuation and a final s do not count."""
    padded = _padded(name)
    return {padded[n : n + 3 - (padded[n + 1] >= _WIDE)] for n in range(len(padded) - 2)}


def _band_keys(names: Sequence[str]) -> NDArray[np.uint32]:
    """[bands, len(names)]."""
    padded = list(map(_padded, names))
    offsets = offsets_of(list(map(len, padded)))
    points = code_points("".join(padded) + "  ").view(np.uint64)
    third = points[2:] * (points[1:-1] < ord(_WIDE))
    gram = (points[:-2] << np.uint64(42)) | (points[1:-1] << np.uint64(21)) | third
    for back in (1, 2):  # What runs into the next name is replaced by a repeat.
        gram[offsets[1:] - back] = gram[offsets[:-1]]
    hashed = _scrambled(gram)
    least = np.minimum.reduceat(_MULTIPLIERS[:, None] * hashed, offsets[:-1], axis=1)
    keys = np.zeros((_BANDS, len(names)), np.uint32)
    for part in least.reshape(_BAND_HASHES, _BANDS, len(names)):
        keys = _scrambled((keys.astype(np.uint64) << np.uint64(32)) | part)
    return keys


class LinkIndexWriter:
    """Keys wait on disk, so that only one band's are in memory at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bands = [tempfile.TemporaryFile(dir=folder) for _ in range(_BANDS + 1)]  # noqa: SIM115

    def add(self, names: Sequence[str], ids: Sequence[str]) -> None:
        chunks = (names[at : at + _HASHED_AT_ONCE] for at in range(0, len(names), _HASHED_AT_ONCE))
        keys = [*np.hstack(list(map(_band_keys, chunks))), np.fromiter(map(_id_key, ids), "u4")]
        for file, band in zip(self._bands, keys, strict=True):
            file.write(band.tobytes())

    def close(self, rows: NDArray[np.uint32]) -> None:
        """`rows` has the table's row of each name that was added."""
        buckets = 1 << (len(rows) // 256).bit_length()
        starts = []
        with (self._folder / "links.npy").open("wb") as out:
            shape = (len(self._bands) * len(rows),)
            header = {"descr": _POSTING.descr, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(out, header)
            for file in self._bands:
                with file:
                    file.seek(0)
                    keys = np.fromfile(file, np.uint32)
                bucket = keys % buckets
                # Places in the low bits make a plain sort a stable one.
                order = bucket.astype(np.uint64) << np.uint64(32)
                order |= np.arange(len(rows), dtype=np.uint32)
                order.sort()
                order = order.astype(np.uint32)
                postings = np.empty(len(rows), _POSTING)
                postings["row"], postings["check"] = rows[order], keys[order] >> 16
                postings.tofile(out)
                starts.append(offsets_of(np.bincount(bucket, minlength=buckets)).astype("<u4"))
        np.save(self._folder / "link_buckets.npy", np.array(starts))


class LinkIndex:
    def __init__(self, folder: Path) -> None:
        self._starts = mapped(folder / "link_buckets.npy", "<u4")
        if self._starts.shape[:-1] != (_BANDS + 1,):
            raise damaged(folder / "link_buckets.npy", "it has the wrong shape")
        self._names = int(self._starts[0, -1])
        self._postings = OpenArray(folder / "links.npy", _POSTING, (_BANDS + 1) * self._names)

    def near(self, name: str) -> list[int]:
        """The rows that share most keys with it."""
        keys = _band_keys([name])[:, 0].tolist()
        found = [self._rows(band, key)[:_MOST_ROWS] for band, key in enumerate(keys)]
        rows, shared = np.unique(np.concatenate(found), return_counts=True)
        return rows[np.argsort(-shared, kind="stable")[:_CANDIDATES]].tolist()

    def maybe_with_id(self, id: str) -> list[int]:
        return self._rows(_BANDS, _id_key(id)).tolist()

    def _rows(self, band: int, key: int) -> Ints:
        bucket, before = key % (self._starts.shape[1] - 1), band * self._names
        start, end = self._starts[band, bucket : bucket + 2].tolist()
        postings = self._postings.part(before + start, before + end)
        return postings["row"][postings["check"] == key >> 16]


def _padded(name: str) -> str:
    key = _PUNCTUATION.sub("", name_key(name)) or " "
    if len(key) > 4:
        key = key.removesuffix("s")
    return f" {key}  " if key[-1] >= _WIDE else f" {key} "


def _id_key(id: str) -> int:
    return zlib.crc32(id.encode("utf-8", "surrogatepass"))


def _scrambled(values: NDArray[np.uint64]) -> NDArray[np.uint32]:
    for _ in range(2):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return (values >> np.uint64(32)).astype(np.uint32)
