"""Many texts, a bounded amount at a time."""

from collections.abc import Iterable, Iterator

MAX_TEXT_CHARACTERS = 1_000_000
_CHUNK_CHARACTERS = 30_000


def in_chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    """Chunks large enough to sort into even batches, and small enough to keep memory flat."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(text)
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def size_problem(text: str, limit: int = MAX_TEXT_CHARACTERS) -> str | None:
    if len(text) <= limit:
        return None
    return f"the text is over the limit of {limit:,} characters. Split it."
