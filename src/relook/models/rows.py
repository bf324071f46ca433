"""What a model is given to read, and to learn from."""

from dataclasses import dataclass
from typing import Any

# A piece's hint is none, the mask, or FIRST_TAG_HINT plus a tag that its unit is thought to have.
NO_HINT, MASK_HINT, FIRST_TAG_HINT = range(3)


@dataclass(frozen=True)
class Row:
    """One window as encoder input. `positions` holds the first piece of each of its units."""

    ids: list[int]
    types: list[int]
    hints: list[int]
    positions: list[int]

    def __len__(self) -> int:
        """What it costs to read, in pieces."""
        return len(self.ids)


@dataclass(frozen=True)
class Example:
    """A row with a target and a weight for each of its units. Its context has neither."""

    row: Row
    targets: Any
    weights: list[float]

    def __len__(self) -> int:
        return len(self.row)
