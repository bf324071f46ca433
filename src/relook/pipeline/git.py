"""Asking git."""

import os
import subprocess
from contextlib import suppress

from relook.errors import RelookError


def git(*arguments: str) -> str | None:
    """What git printed, or None if it failed."""
    with suppress(RelookError):
        return checked_git(*arguments)
    return None


def checked_git(*arguments: str, fine: tuple[int, ...] = (0,)) -> str:
    command = ["git", "-c", "color.ui=never", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode not in fine:
        cause = os.fsdecode(done.stderr).strip()
        raise RelookError(f"`git {' '.join(arguments[:4])}` failed: {cause}")
    return os.fsdecode(done.stdout).removesuffix("\n")
