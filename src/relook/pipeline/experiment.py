"""Whether a stage runs as part of a sweep, which must change nothing that is in service."""

import os

EXPERIMENT = "_RELOOK_EXPERIMENT"


def sweep_point() -> str | None:
    """The name of the DVC experiment."""
    return os.environ.get(EXPERIMENT)
