"""Texts to tokens, the smallest stretches that can carry a tag, and tokens to encoder pieces.

Relook cuts tokens itself and spells each alone. So offsets never depend on how a tokenizer
normalises, and no piece lies across a place where an entity may start or end.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal

import numpy as np
import regex
from tokenizers import Tokenizer, models

from relook.arrays import Floats, Ints, offsets_of, ranges

TokenKind = Literal["words", "characters", "tokens"]
# Which tokens an encoder is told start a word: all but Chinese ones, or those after a space.
WordStarts = Literal["always", "after_space"]

MAX_TOKEN_PIECES = 16

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_CHARACTER = r"[^\s\p{Cc}\p{Cf}]"
_MARKED = rf"{_CHARACTER}\p{{M}}{{1,8}}"
_WORD = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{1,24}}|\d{{1,24}}"
_TOKEN = rf"[^\s\p{{Cc}}\p{{Cf}}{_UNSPACED}]{{1,24}}"
# Every character outside these runs is a token of its own, unless it is blank.
_RUNS = {
    "characters": regex.compile(f"({_MARKED})"),
    "words": regex.compile(f"({_WORD}|{_MARKED})", regex.VERSION1),
    "tokens": regex.compile(f"({_TOKEN}|{_MARKED})"),
}
_VISIBLE = regex.compile(_CHARACTER)
_CHINESE = regex.compile(f"[{_UNSPACED}]")
_WIDE = regex.compile(rf"[{_UNSPACED}\u3001-\u303f\uff01-\uff0f\uff1a-\uff20]")
_SURROGATE = regex.compile(r"\p{Cs}")
_WORD_MARKS = ("\u2581", "\u0120")  # SentencePiece's, and byte-level BPE's.
_SPACES = [point for point in range(0x3001) if chr(point).isspace()]


@dataclass(frozen=True)
class TokenBatch:
    """B texts as N tokens and P pieces. A token's number counts through the whole batch.

    `start` and `end`, [N], are characters of the token's own text. Text b has the tokens
    `text_offset[b]:text_offset[b + 1]`, and `piece_offset`, [N + 1], parts `piece_id`, [P], alike.
    `names`, [N, features], says what the listed names that cover each token are likely to be.
    """

    texts: Sequence[str]
    start: Ints
    end: Ints
    text_offset: Ints
    piece_id: Ints
    piece_offset: Ints
    names: Floats | None = None

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def text(self) -> Ints:
        """[N]: the number of each token's text."""
        return np.repeat(np.arange(len(self.texts)), np.diff(self.text_offset))

    def places(self, start: Ints, end: Ints) -> Iterable[tuple[int, int, int]]:
        """Each range of tokens as its text's number, first character and end."""
        columns = (self.text[start], self.start[start], self.end[end - 1])
        return zip(*(column.tolist() for column in columns), strict=True)

    def strings(self, start: Ints, end: Ints) -> list[str]:
        return [self.texts[text][first:last] for text, first, last in self.places(start, end)]

    def covering(self, text: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """The ranges of tokens that touch ranges of characters."""
        before = offsets_of([len(one) + 1 for one in self.texts])
        shift = before[self.text]
        return (
            np.searchsorted(self.end + shift, first + before[text], "right"),
            np.searchsorted(self.start + shift, last + before[text], "left"),
        )

    def of_texts(self, numbers: Ints) -> Ints:
        """The tokens of some texts."""
        return ranges(self.text_offset[numbers], self.text_offset[numbers + 1])

    def take(self, numbers: Ints) -> "TokenBatch":
        """Some texts, as a batch of their own."""
        kept = self.of_texts(numbers)
        first, last = self.piece_offset[kept], self.piece_offset[kept + 1]
        return TokenBatch(
            [self.texts[number] for number in numbers],
            self.start[kept],
            self.end[kept],
            offsets_of(self.text_offset[numbers + 1] - self.text_offset[numbers]),
            self.piece_id[ranges(first, last)],
            offsets_of(last - first),
            None if self.names is None else self.names[kept],
        )

    def pieces(self, start: int, end: int) -> Ints:
        return self.piece_id[self.piece_offset[start] : self.piece_offset[end]]


class Splitter:
    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        *,
        kind: TokenKind,
        unknown_id: int = 0,
        word_starts: WordStarts = "always",
    ) -> None:
        """Without a tokenizer, the tokens are the same, and each is one unknown piece."""
        self.tokenizer = tokenizer or Tokenizer(models.WordLevel({"?": 0}, "?"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a text is only text.
        self.kind, self.word_starts = kind, word_starts
        self._unknown_id = unknown_id
        masks = map(self.tokenizer.token_to_id, ("[MASK]", "<mask>"))
        self.mask_id = next((mask for mask in masks if mask is not None), unknown_id)
        self._spell = lru_cache(maxsize=100_000)(self.pieces)

    def split(self, texts: Sequence[str]) -> TokenBatch:
        joined = "\n".join(texts)
        points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.int32)
        parts = _RUNS[self.kind].split(joined)  # What lies between runs, and runs, in turn.
        edges = offsets_of(np.fromiter(map(len, parts), int, len(parts)))
        run_start, run_end = edges[1:-1:2], edges[2:-1:2]
        alone = ranges(edges[::2], edges[1::2])

        characters, which = np.unique(points[alone], return_inverse=True)
        runs = {run: n for n, run in enumerate(dict.fromkeys(parts[1::2]), len(characters))}
        words = [*map(chr, characters.tolist()), *runs]
        word, ends = np.full(len(points), -1), np.arange(1, len(points) + 1)
        word[alone], word[run_start] = which, list(map(runs.__getitem__, parts[1::2]))
        ends[run_start] = run_end

        spellings = list(map(self._spell, words))
        is_token = np.array([*map(bool, spellings), False])
        start = np.flatnonzero(is_token[word])
        word = word[start]
        if self.word_starts == "after_space":
            word += len(words) * ((start > 0) & ~np.isin(points[start - 1], _SPACES))
            spellings += [self._spell(one, False) for one in words]
        sizes = np.fromiter(map(len, spellings), int, len(spellings))
        ids, firsts = np.fromiter(chain.from_iterable(spellings), int), offsets_of(sizes)

        before = offsets_of([len(text) + 1 for text in texts])
        text_offset = np.searchsorted(start, before)
        shift = np.repeat(before[:-1], np.diff(text_offset))
        return TokenBatch(
            texts,
            start - shift,
            ends[start] - shift,
            text_offset,
            ids[ranges(firsts[word], firsts[word + 1])],
            offsets_of(sizes[word]),
        )

    def spell(self, text: str) -> list[int]:
        return self.split([text]).piece_id.tolist()

    def pieces(self, token: str, spaced: bool = True) -> tuple[int, ...]:
        """Of one token. A blank has none."""
        if not _VISIBLE.match(token):
            return ()
        is_inner = self.word_starts == "always" and bool(_WIDE.match(token))
        is_spaced = not is_inner if self.word_starts == "always" else spaced
        written = " " * is_spaced + _SURROGATE.sub("\ufffd", token)
        encoding = self.tokenizer.encode(written, add_special_tokens=False)
        # A bare word mark says nothing of the token, and the tag sits on the first piece.
        pieces = zip(encoding.ids, encoding.tokens, strict=True)
        kept = [(number, piece) for number, piece in pieces if piece not in _WORD_MARKS]
        ids = [number for number, _ in kept[:MAX_TOKEN_PIECES]]
        if is_inner and kept and kept[0][1].startswith(_WORD_MARKS[0]):
            # SentencePiece marks the start of every input as the start of a word.
            ids[0] = self.tokenizer.token_to_id(kept[0][1][1:]) or ids[0]
        return tuple(ids) or (self._unknown_id,)


def token_kind(setting: TokenKind | Literal["auto"], texts: Sequence[str]) -> TokenKind:
    """Words serve Chinese too. Characters only add boundaries within its Latin letters."""
    if setting != "auto":
        return setting
    spaced = sum(" " in text.strip() and not _CHINESE.search(text) for text in texts)
    return "characters" if is_unspaced(texts) and spaced < min(20, len(texts) / 50) else "words"


def is_unspaced(texts: Iterable[str]) -> bool:
    """Whether the texts are mainly Chinese or Japanese, which put no spaces between words."""
    joined = "\n".join(texts)
    return len(_CHINESE.findall(joined)) > len(regex.findall(_WORD, joined, regex.VERSION1))
