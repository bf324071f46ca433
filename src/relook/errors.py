"""How problems reach the user."""

import sys
from functools import lru_cache

GPU_TOO_SMALL = (
    "the GPU's memory is too small. Free it, lower encoder.window or encoder.layers, or set "
    "CUDA_VISIBLE_DEVICES='' to use the CPU."
)


class RelookError(Exception):
    """A problem that the user can fix. The message names the place, the cause and the remedy."""


@lru_cache  # A file that is read twice is warned of once.
def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
