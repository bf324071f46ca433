"""How much one pass of an encoder holds. This bounds memory, whatever the batch size."""

from collections.abc import Callable
from typing import TypeVar

import torch

from relook.errors import GPU_TOO_SMALL, RelookError, warn

Result = TypeVar("Result")

# On a CPU, larger passes only add padding. The int8 encoder computes none, and splits a pass.
PIECES_A_PASS = {"cpu": 1024, "int8": 8192, "cuda": 8192}
_FEWEST_PIECES = 256


class PassSize:
    def __init__(self) -> None:
        self._halvings = 0

    def fitting(self, runtime: str, work: Callable[[int], Result]) -> Result:
        """Does the work, from its start, with fewer pieces a pass each time memory runs out."""
        while True:
            pieces = PIECES_A_PASS[runtime] >> self._halvings
            try:
                return work(pieces)
            except torch.OutOfMemoryError:
                if pieces <= _FEWEST_PIECES:
                    raise RelookError(GPU_TOO_SMALL) from None
            self._halvings += 1
            warn(f"the GPU's memory ran out. Going on with {pieces // 2:,} pieces a pass.")
