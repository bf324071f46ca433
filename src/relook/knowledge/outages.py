"""When a remote source fails: which failures may pass, retries, and a circuit breaker."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

from relook.document import Hit
from relook.errors import RelookError
from relook.knowledge.source import KnowledgeSource, OutageError

PAUSES = (0.5, 1.0, 2.0)
# A build has hours of work to lose, and nobody waits for its answer.
BUILD_PAUSES = (2.0, 4.0, 8.0, 16.0, 30.0, 60.0, 60.0, 60.0, 60.0)
REST_SECONDS = 60
TIMEOUT, WEB_RATE = "RELOOK_SEARCH_TIMEOUT", "RELOOK_WEB_RATE"

Result = TypeVar("Result")


def may_pass(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status not in (501, 505))


def tls_may_pass(error: Exception) -> bool:
    """A connection that was cut, and not a certificate or a protocol that does not fit."""
    return "EOF occurred in violation of protocol" in str(error)


def pace(variable: str) -> float:
    """From the environment: these change no result, and so must not rerun any stage."""
    written = os.environ.get(variable) or {TIMEOUT: "10", WEB_RATE: "1"}[variable]
    with suppress(ValueError):
        if 0.001 <= float(written) <= 10_000:
            return float(written)
    raise RelookError(f"{variable} is {written!r}: it should be a number from 0.001 to 10000.")


def retry(request: Callable[[], Result], *, building: bool = False) -> Result:
    """The clients' own retries never pause, and miss a failed search in a successful request."""
    deadline = time.monotonic() + (300 if building else 15)  # So that time-outs do not add up.
    for pause in BUILD_PAUSES if building else PAUSES:
        try:
            return request()
        except OutageError:
            if time.monotonic() > deadline:
                raise
            time.sleep(pause)
    return request()


class CircuitBreaker:
    """Fails at once for a while after an outage, so that not every batch waits for time-outs."""

    def __init__(self, connect: Callable[[], KnowledgeSource]) -> None:
        # One a process: after a fork, two readers of one socket would get each other's answers.
        self._source = cache(lambda _process: connect())
        self._source(os.getpid())  # Refuses unusable variables now.
        self._failure = ""
        self._open_until = 0.0

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        if queries and time.monotonic() < self._open_until:
            raise OutageError(self._failure)
        try:
            return self._source(os.getpid()).search(queries, limit, by_name=by_name)
        except OutageError as error:
            self._failure, self._open_until = str(error), time.monotonic() + REST_SECONDS
            raise

    def sample(self, count: int, seed: int) -> list[Hit]:
        return self._source(os.getpid()).sample(count, seed)  # In training, a failure ends it.
