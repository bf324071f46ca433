"""For processes that are Relook's own: how they get their memory."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From malloc.h.


def keep_freed_memory() -> None:
    """Otherwise glibc hands each pass's memory back to the system, and maps it afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
