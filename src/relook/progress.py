"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_SECONDS_BETWEEN_LOG_LINES = 30
_SECONDS_BETWEEN_COUNTS = 5

Item = TypeVar("Item")

# Prediction calls this between an encoder's passes, holding no lock. A server lets other
# requests go first there, or raises to drop the work.
between_passes: ContextVar[Callable[[], None]] = ContextVar("between_passes", default=lambda: None)


def say(message: str) -> None:
    print(message, file=sys.stderr)  # While a bar shows, rich puts this above it.


def counted(items: Iterable[Item], what: str) -> Iterator[Item]:
    """The items, with a running count: their number is not known beforehand."""
    last_line = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_line > _SECONDS_BETWEEN_COUNTS:
            last_line = time.monotonic()
            say(f"{what}: {count:,}")


@contextmanager
def progress_bar(title: str, *, total: int) -> Iterator[Callable[[int], None]]:
    """A bar with the time left. Where there is no terminal, a line every half minute."""
    from rich.console import Console  # Slow to import, and a first answer needs no bar.
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    hidden = not console.is_terminal
    with Progress(
        console=console, transient=True, disable=hidden, speed_estimate_period=600
    ) as bar:
        task = bar.add_task(title, total=total)
        last_line = time.monotonic()

        def advance(amount: int) -> None:
            nonlocal last_line
            bar.advance(task, amount)
            if hidden and time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
                last_line = time.monotonic()
                minutes, seconds = divmod(int(bar.tasks[0].time_remaining or 0), 60)
                say(f"{title}: {bar.tasks[0].percentage:.0f}%, {minutes}:{seconds:02} left")

        yield advance


def tracked(chunks: Iterable[list[Item]], title: str, *, total: int) -> Iterator[list[Item]]:
    """The chunks, under a bar over their `total` items."""
    with progress_bar(title, total=total) as advance:
        advance(0)  # Time left is reckoned from the first two reports.
        for chunk in chunks:
            yield chunk
            advance(len(chunk))
