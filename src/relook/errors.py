"""How problems reach the user."""

import sys


class RelookError(Exception):
    """A problem that the user can fix. The message names the place, the cause and the remedy."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
