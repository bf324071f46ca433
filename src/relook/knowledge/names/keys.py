"""What spellings of one name have in common, and its 64-bit hash, for many strings at a time."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from relook.arrays import Ints, offsets_of, ranges

Hashes = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15  # Stored tables depend on it, and on `name_key`.
# Blanks, apostrophes, and marks that writers may leave out: accents, Hebrew and Arabic vowels.
# Other marks, such as those of Hindi, Thai and kana, tell words apart.
_IGNORED = regex.compile(
    r"[\s\p{Cc}\p{Cf}\p{Variation_Selector}'`\u2018\u2019\u2032\u02bb\u02bc"
    r"\u0300-\u0337\u0339-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652\u0670]"
)
_PLAIN = str.maketrans(dict(zip("øłđħı‐‒–—−", "oldhi-----", strict=True)) | {"æ": "ae", "œ": "oe"})
# These look like accented letters, but are letters of their own.
_LETTERS = "йїўЙЇЎ"
_COMPOSED = {unicodedata.normalize("NFD", letter): letter + "\u200b" for letter in _LETTERS}


def name_key(text: str) -> str:
    """The same for spellings that differ in case, width, spacing, accents or apostrophes."""
    if text.isascii() and text.isprintable():  # The same, only quicker.
        return text.lower().replace(" ", "").replace("'", "").replace("`", "")
    return "".join(map(_character_key, _composed(text)))


class Keys:
    """The keys of strings, end to end: string i has the places `offset[i]:offset[i + 1]`."""

    def __init__(self, strings: Sequence[str]) -> None:
        self.written = code_points(_composed("".join(strings)))
        self.written_offset = offsets_of(np.fromiter(map(len, strings), int, len(strings)))
        self.points, self.place = _keys_of(self.written)  # `place` has each written character's.
        self.offset = self.place[self.written_offset]
        # A polynomial hash, so that running sums give that of any range. They wrap at 2**64.
        self._powers, self._inverses = _powers(len(self.points).bit_length())
        self._sums = np.zeros(len(self.points) + 1, np.uint64)
        np.cumsum(_mixed(self.points) * self._powers[: len(self.points)], out=self._sums[1:])

    def hashes(self, start: Ints, end: Ints, ending: str = "") -> Hashes:
        """Of each range of places, followed by `ending`."""
        sums = self._sums[end] - self._sums[start]
        for n, value in enumerate(_mixed(code_points(ending)) if ending else ()):
            sums += value * self._powers[end + n]
        return sums * self._inverses[start]

    def whole(self) -> Hashes:
        return self.hashes(self.offset[:-1], self.offset[1:])


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32).astype(np.int64)


def _composed(text: str) -> str:
    """Keeps the length, and so all offsets."""
    if "\u0306" in text or "\u0308" in text:
        for parts, letter in _COMPOSED.items():
            text = text.replace(parts, letter)
    return text


@cache
def _character_key(character: str) -> str:
    if character in _LETTERS:
        return character.lower()
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return _IGNORED.sub("", folded).translate(_PLAIN)


# For each code point that was met: the one character of its key, or else what its key is like.
_UNMET, _EMPTY, _SEVERAL = 0, -1, -2
_KNOWN = np.zeros(0x110000, np.int32)


def _keys_of(written: Ints) -> tuple[Ints, Ints]:
    for point in set(written[_KNOWN[written] == _UNMET].tolist()):
        key = _character_key(chr(point))
        _KNOWN[point] = ord(key) if len(key) == 1 else _SEVERAL if key else _EMPTY
    single = _KNOWN[written].astype(np.int64)
    sizes = (single > 0).astype(np.int64)
    several = np.flatnonzero(single == _SEVERAL)
    keys = [_character_key(chr(point)) for point in written[several].tolist()]
    sizes[several] = list(map(len, keys))
    points, place = np.repeat(single, sizes), offsets_of(sizes)
    points[ranges(place[several], place[several + 1])] = code_points("".join(keys))
    return points, place


def _mixed(points: Ints) -> Hashes:
    values = points.view(np.uint64) * np.uint64(0xBF58476D1CE4E5B9)
    return values ^ (values >> np.uint64(29))


@lru_cache(maxsize=8)
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    bases = (np.full(2**bits, base, np.uint64) for base in (_BASE, pow(_BASE, -1, 2**64)))
    powers, inverses = (np.cumprod(base, dtype=np.uint64) for base in bases)
    return powers * np.uint64(_BASE), inverses
