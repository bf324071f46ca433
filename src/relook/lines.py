"""Users' text files, plain or compressed, as numbered lines."""

import csv
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
# As UTF-8 reads it: a BOM that is not decoded, or a NUL for every other byte.
_UTF_16 = re.compile("\udcff\udcfe|\udcfe\udcff|\0?(.\0){2}")

# A line's number from 1, and its text.
Line = tuple[int, str]


def line_error(source: Path | str, line: int, problem: str) -> RelookError:
    return RelookError(f"{source}, line {line}: {problem}")


@dataclass(frozen=True)
class TextFile:
    """Line ends are kept, since offsets count them. `setting` is where the encoding is named."""

    path: Path
    encoding: str
    setting: str

    def __str__(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else str(self.path)

    def lines(self) -> Iterator[Line]:
        return map(self.checked, self.unchecked_lines())

    def unchecked_lines(self) -> Iterator[Line]:
        """For a reader that goes on after a line which `checked` refuses."""
        with self._opened() as file:
            for number, line in enumerate(
                iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), ""), 1
            ):
                if len(line) > MAX_LINE_CHARACTERS:
                    problem = f"the line has over {MAX_LINE_CHARACTERS:,} characters. Split it."
                    raise line_error(str(self), number, problem)
                if number == 1 and _UTF_16.match(line := line.removeprefix("\ufeff")):
                    raise self._encoding_error(1)  # No later line could be read either.
                yield number, line

    def start(self, characters: int) -> str:
        """With its BOM, if it has one."""
        with self._opened() as file:
            text = file.read(characters)
        if fault := _UTF_16.match(text) or _UNDECODED_BYTE.search(text):
            raise self._encoding_error(text.count("\n", 0, fault.start()) + 1)
        return text

    def checked(self, line: Line) -> Line:
        if _UNDECODED_BYTE.search(line[1]):
            raise self._encoding_error(line[0])
        return line

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        """Bytes that the encoding does not allow are kept, so that their line can be named."""
        path = self.path
        # Only a file on disk can be checked for compression; a pipe must not wait for it.
        opener: Any = partial(xopen, path, threads=0) if path.is_file() else partial(open, path)
        if path == STANDARD_INPUT:
            opener = partial(open, 0, closefd=False)
        try:
            with opener("rt", encoding=self.encoding, errors="surrogateescape", newline="") as file:
                yield file
        except UnicodeError as error:
            raise self._encoding_error(1) from error
        except READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            raise RelookError(
                f"{self}: cannot be read ({cause}). Check the path and the file."
            ) from error

    def _encoding_error(self, line: int) -> RelookError:
        return line_error(
            str(self),
            line,
            f"the file is not {self.encoding.upper()}. Save it as UTF-8, or name its encoding "
            f"(such as gbk or utf-16) in {self.setting}.",
        )


def read_lines(path: Path, encoding: str, setting: str) -> Iterator[Line]:
    return without_ends(TextFile(path, encoding, setting).lines())


def without_ends(lines: Iterable[Line]) -> Iterator[Line]:
    return ((number, line.rstrip("\r\n")) for number, line in lines)


def csv_rows(
    lines: Iterable[Line], **dialect: Any
) -> Iterator[tuple[list[Line], list[str] | None]]:
    """Each row's lines, and its cells, or None if it is not valid CSV."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    taken: list[Line] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line[1]

    reader = csv.reader(noted(), **dialect)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        yield taken, cells
        taken = []
