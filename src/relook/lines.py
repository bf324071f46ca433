"""Users' text files, plain or compressed, as numbered lines."""

import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from relook.errors import RelookError

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 100_000_000
# What a missing file or a damaged archive raises.
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def line_error(source: Path | str, line: int, problem: str) -> RelookError:
    return RelookError(f"{source}, line {line}: {problem}")


def read_lines(path: Path, encoding: str, setting: str) -> Iterator[tuple[int, str]]:
    """Lines without their ends. `setting` is where the user names the encoding."""
    with open_text(path, encoding, setting) as file:
        for number, line in numbered_lines(file, path):
            check_decoded(line, path, number, encoding, setting)
            yield number, line


@contextmanager
def open_text(
    path: Path, encoding: str, setting: str, newline: str | None = None
) -> Iterator[IO[str]]:
    """Bytes that the encoding does not allow are kept, for `check_decoded` to place."""
    # Only a file on disk can be checked for compression; a pipe must not wait for it.
    opener: Any = partial(xopen, path, threads=0) if path.is_file() else partial(open, path)
    if path == STANDARD_INPUT:
        opener = partial(open, 0, closefd=False)
    try:
        with opener("rt", encoding=encoding, errors="surrogateescape", newline=newline) as file:
            yield file
    except UnicodeError as error:
        raise _encoding_error(path, 1, encoding, setting) from error
    except READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise RelookError(
            f"{path}: cannot be read ({cause}). Check the path and the file."
        ) from error


def unpacked_size(path: Path, limit: int) -> int:
    """A file's bytes once decompressed, counted until they pass `limit`. A pipe has none."""
    if not path.is_file():
        return 0
    stored, size = path.stat().st_size, 0
    with suppress(*READ_ERRORS), xopen(path, "rb", threads=0) as file:  # Reading reports those.
        while max(stored, size) <= limit and (block := file.read(1 << 20)):
            size += len(block)
    return max(stored, size)


def numbered_lines(file: IO[str], source: Path | str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            problem = f"the line has over {MAX_LINE_CHARACTERS:,} characters. Split it."
            raise line_error(source, number, problem)
        yield number, (line.removeprefix("\ufeff") if number == 1 else line).removesuffix("\n")


def check_decoded(line: str, source: Path | str, number: int, encoding: str, setting: str) -> None:
    """Refuse a line in which `surrogateescape` has kept bytes that the encoding does not allow."""
    # UTF-16 without a BOM is valid UTF-8, but every other byte is a NUL.
    if _UNDECODED_BYTE.search(line) or (number == 1 and line.count("\0") > 1 + len(line) // 4):
        raise _encoding_error(source, number, encoding, setting)


def _encoding_error(source: Path | str, line: int, encoding: str, setting: str) -> RelookError:
    return line_error(
        source,
        line,
        f"the file is not {encoding.upper()}. Save it as UTF-8, or name its encoding "
        f"(such as gbk or utf-16) in {setting}.",
    )
