"""Many texts, a bounded amount at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_TEXT_CHARACTERS = 1_000_000
CHUNK_CHARACTERS = 60_000


def in_chunks(texts: Iterable[str], characters: int = CHUNK_CHARACTERS) -> Iterator[list[str]]:
    """Chunks large enough to sort into even batches, and small enough to keep memory flat."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(text)
        size += len(text) + 1
        if size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, two items at a time, for work that spends much of its time waiting."""
    started = deque[Future[Result]]()
    with ThreadPoolExecutor(2) as pool:
        for item in items:
            started.append(pool.submit(copy_context().run, work, item))
            if len(started) > 2:
                yield started.popleft().result()
        yield from (one.result() for one in started)


def size_problem(text: str, limit: int = MAX_TEXT_CHARACTERS) -> str | None:
    if len(text) <= limit:
        return None
    return f"the text is over the limit of {limit:,} characters. Split it."
