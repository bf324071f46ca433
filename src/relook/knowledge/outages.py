"""What to do when a remote source fails: try again, and then leave it in peace for a while."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from relook.document import Hit
from relook.errors import RelookError
from relook.knowledge.source import KnowledgeSource, OutageError

PAUSES = (0.5, 1.0, 2.0)
REST_SECONDS = 60
_RETRY_SECONDS = 15  # So that time-outs do not add up.
TIMEOUT, WEB_RATE = "RELOOK_SEARCH_TIMEOUT", "RELOOK_WEB_RATE"

Result = TypeVar("Result")


def may_pass(status: int) -> bool:
    return status == 429 or status >= 500


def pace(variable: str) -> float:
    """From the environment: these change no result, and so must not rerun any stage."""
    written = os.environ.get(variable) or {TIMEOUT: "10", WEB_RATE: "1"}[variable]
    with suppress(ValueError):
        if 0.001 <= float(written) <= 10_000:
            return float(written)
    raise RelookError(f"{variable} is {written!r}: it should be a number from 0.001 to 10000.")


def patiently(request: Callable[[], Result]) -> Result:
    deadline = time.monotonic() + _RETRY_SECONDS
    for pause in PAUSES:
        try:
            return request()
        except OutageError:
            if time.monotonic() > deadline:
                raise
            time.sleep(pause)
    return request()


class RestingSource:
    """Fails at once for a while after a failure, so that not every batch waits for time-outs."""

    def __init__(self, source: KnowledgeSource) -> None:
        self._source = source
        self._failure = ""
        self._rests_until = 0.0

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        if queries and time.monotonic() < self._rests_until:
            raise OutageError(self._failure)
        try:
            return self._source.search(queries, limit, by_name=by_name)
        except OutageError as error:
            self._failure, self._rests_until = str(error), time.monotonic() + REST_SECONDS
            raise

    def sample(self, count: int, seed: int) -> list[Hit]:
        return self._source.sample(count, seed)  # Only training draws, and a failure ends it.
