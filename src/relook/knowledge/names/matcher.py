"""Every run of tokens that spells one of many names.

Names are kept as sorted hashes, so a whole batch is matched in a few array operations. A Bloom
filter of the names' beginnings says how far a match can reach from each token.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from relook.arrays import Flags, Ints, offsets_of, ranges
from relook.knowledge.names.keys import Hashes, Keys, code_points
from relook.tokenization import TokenBatch

NO_NAME = -1
Bits = NDArray[np.uint8]

_LARGEST_FILTER = 2**25  # Bytes. A full filter costs time, and never a match.
_SHORTEST_STEM = 3  # Or "was" and "its" would be plurals.
# A plural's ending, how many letters it added, and what they replaced.
_PLURALS = [
    ("s", 1, ""),
    *((ending, 2, "") for ending in ("ses", "xes", "zes", "ches", "shes", "oes")),
    ("ies", 3, "y"),
]


@dataclass(frozen=True)
class Matches:
    """M ranges of tokens, sorted by start and end, and the number of the name that each spells."""

    start: Ints
    end: Ints
    name: Ints

    def __len__(self) -> int:
        return len(self.start)


class Matcher:
    """A name's number is the first place of its hash among `hashes`."""

    def __init__(self, hashes: Hashes, beginnings: Bits, shortest: int = 2) -> None:
        self._hashes, self._beginnings, self._shortest = hashes, beginnings, shortest

    def find(self, strings: Sequence[str]) -> Ints:
        """The name that each string spells, as `match` would find it, or `NO_NAME`."""
        keys = Keys(strings)
        first, last = keys.written_offset[:-1], keys.written_offset[1:]
        name = places_in(self._hashes, keys.whole())
        others = np.flatnonzero(name == NO_NAME)
        others = others[_may_end_plural(keys, first[others], last[others])]
        name[others] = self._singulars(keys, keys.offset[others], keys.offset[others + 1])
        return name

    def match(self, tokens: TokenBatch) -> Matches:
        """On whole words, overlaps included. A run that is no name may be the plural of one."""
        words, edges = whole_words(tokens)
        found = self._match(words)
        return Matches(edges[found.start], edges[found.end], found.name)

    def _match(self, tokens: TokenBatch) -> Matches:
        keys = Keys(tokens.texts)
        text_start = keys.written_offset[tokens.text]
        # An apostrophe may lie within a match, but is never its first or last token.
        first, last = tokens.start + text_start, tokens.end + text_start
        token = np.flatnonzero(keys.place[last] > keys.place[first])
        first, last, text_start = first[token], last[token], text_start[token]
        begins, ends = keys.place[first], keys.place[last]
        text_end = keys.offset[tokens.text[token] + 1]

        reach = self._reach(keys, begins, text_end)
        is_plural = _may_end_plural(keys, text_start, last)
        if is_plural.any():
            reach = np.minimum(reach + 3, text_end)
        ended = offsets_of(np.bincount(ends, minlength=len(keys.points) + 1))  # Before each place.
        nearest = ended[np.minimum(begins + self._shortest, len(keys.points) + 1)]
        furthest = np.maximum(ended[reach + 1], nearest)
        head = np.repeat(np.arange(len(token)), furthest - nearest)
        tail = ranges(nearest, furthest)

        name = places_in(self._hashes, keys.hashes(begins[head], ends[tail]))
        others = np.flatnonzero((name == NO_NAME) & is_plural[tail])
        name[others] = self._singulars(keys, begins[head[others]], ends[tail[others]])
        # One written character, such as a Korean syllable, may have a longer key.
        found = (name != NO_NAME) & (last[tail] - first[head] >= self._shortest)
        return Matches(token[head[found]], token[tail[found]] + 1, name[found])

    def _reach(self, keys: Keys, begins: Ints, text_end: Ints) -> Ints:
        """The place past which no name that starts at each of `begins` goes on."""
        reach, going = text_end.copy(), np.arange(len(begins))
        for length in _lengths():
            if length < self._shortest:
                continue
            going = going[begins[going] + length <= text_end[going]]
            if not len(going):
                break
            start = begins[going]
            byte, bit = _bit_of(keys.hashes(start, start + length), self._beginnings)
            begun = (self._beginnings[byte] & bit) != 0
            reach[going[~begun]] = start[~begun] + length - 1
            going = going[begun]
        return reach

    def _singulars(self, keys: Keys, start: Ints, end: Ints) -> Ints:
        name = np.full(len(start), NO_NAME)
        for ending, added, replaced in _PLURALS if len(start) else ():
            fit = np.flatnonzero((name == NO_NAME) & (end - start - added >= _SHORTEST_STEM))
            for back, letter in enumerate(reversed(ending), 1):
                fit = fit[keys.points[end[fit] - back] == ord(letter)]
            if len(fit):
                singular = keys.hashes(start[fit], end[fit] - added, replaced)
                name[fit] = places_in(self._hashes, singular)
        return name


def matcher_of(names: Sequence[str], shortest: int = 2) -> Matcher:
    """For a few names, in memory. `shortest` is the fewest characters that a match may have."""
    keys, beginnings = Keys(names), empty_filter(len(names))
    add_beginnings(beginnings, keys)
    return Matcher(np.unique(keys.whole()), beginnings, shortest)


def whole_words(tokens: TokenBatch, *, long_ones: bool = False) -> tuple[TokenBatch, Ints]:
    """A Chinese model cuts Latin words and numbers into characters. This joins them again.

    Letters do not join digits, since "iphone6" names the iPhone. Every model also cuts a very long
    word, which `long_ones` joins. Word w has the tokens `edges[w]:edges[w + 1]`, and no pieces.
    """
    is_joinable = tokens.start[1:] == tokens.end[:-1]
    if not long_ones:
        is_joinable &= (tokens.end - tokens.start == 1)[:-1]
    touching = np.flatnonzero(is_joinable) + 1
    place = tokens.start[touching] + offsets_of(list(map(len, tokens.texts)))[tokens.text[touching]]
    pairs = code_points("".join(tokens.texts))[np.stack([place - 1, place])]
    points, which = np.unique(pairs, return_inverse=True)
    kinds = np.array([_kind_of(chr(point)) for point in points.tolist()], int)
    before, after = kinds[which].reshape(2, -1)
    edges = np.delete(np.arange(len(tokens) + 1), touching[(before == after) & (after > 0)])
    start, end = tokens.start[edges[:-1]], tokens.end[edges[1:] - 1]
    text_offset = np.searchsorted(edges, tokens.text_offset)
    return replace(tokens, start=start, end=end, text_offset=text_offset), edges


def _kind_of(character: str) -> int:
    """2 for a digit, 1 for a letter of an alphabet that has capitals, and else 0."""
    is_cased = character.isalpha() and (character.islower() or character.isupper())
    return 2 if character.isdecimal() else is_cased


def places_in(known: Hashes, hashes: Hashes) -> Ints:
    """The first place of each hash among the sorted `known` ones, or `NO_NAME`."""
    places = np.full(len(hashes), NO_NAME)
    if len(known):
        order = np.argsort(hashes)  # Searches in order stay in the CPU's cache.
        wanted = hashes[order]
        at = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
        places[order] = np.where(known[at] == wanted, at, NO_NAME)
    return places


def empty_filter(names: int = _LARGEST_FILTER) -> Bits:
    return np.zeros(min(1 << (2 * names).bit_length(), _LARGEST_FILTER), np.uint8)


def shrunk_filter(beginnings: Bits, names: int) -> Bits:
    """As if it had been made for that many names."""
    size = len(empty_filter(names))
    while len(beginnings) > size:
        beginnings = np.bitwise_or(*np.split(beginnings, 2))
    return beginnings


def add_beginnings(beginnings: Bits, keys: Keys) -> None:
    start, end = keys.offset[:-1], keys.offset[1:]
    for length in _lengths():
        fits = start + length <= end
        start, end = start[fits], end[fits]
        if not len(start):
            break
        np.bitwise_or.at(beginnings, *_bit_of(keys.hashes(start, start + length), beginnings))


def _lengths() -> Iterator[int]:
    """Of the beginnings in the filter: 1, 2, 3, 4, 6, 8, 12, 16..."""
    yield 1
    for doublings in count():
        yield from (2 << doublings, 3 << doublings)


def _bit_of(hashes: Hashes, beginnings: Bits) -> tuple[Ints, Bits]:
    byte = (hashes >> np.uint64(35)).view(np.int64) & (len(beginnings) - 1)
    return byte, np.uint8(1) << (hashes >> np.uint64(61)).astype(np.uint8)


def _may_end_plural(keys: Keys, first: Ints, last: Ints) -> Flags:
    """Whether each written range ends in an s straight after another letter. "Ann's" does not."""
    flags = last - first >= 2
    flags[flags] = keys.written[last[flags] - 1] | 0x20 == ord("s")
    before = last[flags] - 2
    is_written = keys.place[before + 1] > keys.place[before]
    letter = keys.points[np.maximum(keys.place[before + 1] - 1, 0)]
    flags[flags] = is_written & (letter >= ord("a")) & (letter <= ord("z")) & (letter != ord("s"))
    return flags
