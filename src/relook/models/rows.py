"""What a model is given to read, and to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relook.arrays import Floats, Ints, offsets_of, ranges, stacked
from relook.tokenization import TokenBatch

# The columns of a row's pieces. Padding is all zeros.
ID, TYPE, HINT, PRESENT = range(4)
# A piece's hint is none, the mask, or FIRST_TAG_HINT plus a tag that its token is thought to have.
NO_HINT, MASK_HINT, FIRST_TAG_HINT = range(3)

# One pass's arrays, by the names of a network's arguments.
Batch = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Framing:
    """How an encoder wants its input: the special ids around one or two texts, and its limit."""

    opening: list[int]
    separator: list[int]
    closing: list[int]
    second_type: int
    padding_id: int
    unknown_id: int
    max_pieces: int

    def room(self, taken: int) -> int:
        """How many pieces of a second text fit beside `taken` pieces of a first."""
        return self.max_pieces - taken - len(self.opening + self.separator + self.closing)


@dataclass(slots=True)
class Row:
    """One window as encoder input: `pieces`, [pieces, 4], and their `names`, [pieces, features].

    `positions` holds the first piece of each of its tokens.
    """

    pieces: Ints
    names: Floats
    positions: Ints

    def __len__(self) -> int:
        """What it costs to read, in pieces."""
        return len(self.pieces)

    @property
    def key(self) -> str:
        """The same for rows that are the same."""
        parts = (self.pieces.tobytes(), self.names.tobytes(), self.positions.tobytes())
        return blake2b(b"|".join(parts), digest_size=16).hexdigest()


@dataclass(slots=True)
class Example:
    """A row with a target and a weight for each of its tokens. Its context has neither."""

    row: Row
    targets: Any
    weights: Floats

    def __len__(self) -> int:
        return len(self.row)


def frame_rows(
    framing: Framing,
    tokens: TokenBatch,
    start: Ints,
    end: Ints,
    hints: Ints | None = None,
    contexts: Sequence[Sequence[int]] = (),
) -> list[Row]:
    """A row for each range of tokens, whose `hints` follow each other in one array.

    A row's context is read after it, as a second text.
    """
    before, opening, closing = tokens.piece_offset, framing.opening, framing.closing
    lengths = before[end] - before[start]
    seconds = [len(framing.separator) + len(one) if len(one) else 0 for one in contexts]
    edges = offsets_of(len(opening) + lengths + np.array(seconds or 0) + len(closing))
    first = edges[:-1] + len(opening)
    pieces = np.zeros((edges[-1], 4), np.int64)
    pieces[:, PRESENT] = 1
    pieces[ranges(edges[:-1], first), ID] = np.tile(opening, len(start))
    pieces[ranges(edges[1:] - len(closing), edges[1:]), ID] = np.tile(closing, len(start))
    for row in np.flatnonzero(seconds).tolist():
        after = first[row] + lengths[row]
        pieces[after : after + seconds[row], ID] = [*framing.separator, *contexts[row]]
        pieces[after + len(framing.separator) : edges[row + 1], TYPE] = framing.second_type

    own, read = ranges(first, first + lengths), ranges(start, end)
    sizes = before[read + 1] - before[read]
    pieces[own, ID] = tokens.piece_id[ranges(before[start], before[end])]
    if hints is not None:
        pieces[own, HINT] = hints.repeat(sizes)
    names = np.zeros((len(pieces), 0 if tokens.names is None else tokens.names.shape[1]), "f4")
    if tokens.names is not None:
        names[own] = tokens.names[read.repeat(sizes)]
    positions = before[read] - np.repeat(before[start] - len(opening), end - start)
    bounds = zip(pairwise(edges.tolist()), pairwise(offsets_of(end - start).tolist()), strict=True)
    return [Row(pieces[a:b], names[a:b], positions[c:d]) for (a, b), (c, d) in bounds]


def encoder_batch(rows: Sequence[Row], count: int = 0, length: int = 0) -> Batch:
    """Padded to at least [count, length, ...]."""
    pieces = stacked([row.pieces for row in rows], count, length)
    pieces[:, 0, PRESENT] = 1  # Attention over nothing is not a number.
    return {"pieces": pieces, "names": stacked([row.names for row in rows], count, length)}
