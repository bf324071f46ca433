"""Text to units, the smallest stretches that can carry a tag, and units to encoder pieces.

Relook cuts units itself and tokenises each alone. So offsets never depend on how a tokenizer
normalises, and no piece lies across a place where an entity may start or end.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex
from tokenizers import Tokenizer

UnitKind = Literal["words", "characters", "tokens"]

MAX_UNIT_PIECES = 16
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_CHARACTER = r"[^\s\p{Cc}\p{Cf}]\p{M}{0,8}"
_WORD = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{1,24}}|\d{{1,24}}"
_TOKEN = rf"[^\s\p{{Cc}}\p{{Cf}}{_UNSPACED}]{{1,24}}"
_UNIT = {
    "characters": regex.compile(_CHARACTER),
    "words": regex.compile(f"{_WORD}|{_CHARACTER}", regex.VERSION1),
    "tokens": regex.compile(f"{_TOKEN}|{_CHARACTER}"),
}
_SURROGATE = regex.compile(r"\p{Cs}")


@dataclass(frozen=True)
class Units:
    """A text with the offsets and piece ids of each of its units."""

    text: str
    starts: list[int]
    ends: list[int]
    pieces: list[tuple[int, ...]]

    def __len__(self) -> int:
        return len(self.starts)

    def offsets(self, start: int, end: int) -> tuple[int, int]:
        """The characters under a range of units."""
        return self.starts[start], self.ends[end - 1]

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The units that touch a range of characters."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)


class Splitter:
    def __init__(self, tokenizer: Tokenizer, *, kind: UnitKind, unknown_id: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a text is only text.
        self.tokenizer = tokenizer
        self._pattern = _UNIT[kind]
        self._unknown_id = unknown_id
        self._pieces = lru_cache(maxsize=100_000)(self._tokenise)

    def split(self, text: str) -> Units:
        starts, ends, pieces = [], [], []
        for match in self._pattern.finditer(text):
            start, end = match.span()
            # Byte-level vocabularies spell the start of a word with a space.
            space = " " if start == 0 or text[start - 1].isspace() else ""
            starts.append(start)
            ends.append(end)
            pieces.append(self._pieces(space + match[0]))
        return Units(text, starts, ends, pieces)

    def _tokenise(self, unit: str) -> tuple[int, ...]:
        encoding = self.tokenizer.encode(_SURROGATE.sub("\ufffd", unit), add_special_tokens=False)
        # A bare word-start marker says nothing of the unit, and the tag sits on the first piece.
        ids = [
            piece
            for piece, token in zip(encoding.ids, encoding.tokens, strict=True)
            if token not in ("\u2581", "\u0120")
        ]
        return tuple(ids[:MAX_UNIT_PIECES]) or (self._unknown_id,)


def unit_kind(setting: UnitKind | Literal["auto"], texts: Iterable[str]) -> UnitKind:
    if setting != "auto":
        return setting
    return "characters" if is_unspaced(texts) else "words"


def is_unspaced(texts: Iterable[str]) -> bool:
    """Whether the texts are mainly Chinese or Japanese, which put no spaces between words."""
    unspaced = words = 0
    for text in texts:
        unspaced += len(regex.findall(f"[{_UNSPACED}]", text))
        words += len(regex.findall(_WORD, text, regex.VERSION1))
    return unspaced > words
