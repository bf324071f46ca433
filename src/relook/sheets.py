"""Workbooks and Parquet files as rows of strings. Other binary files are refused by name."""

import datetime
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from relook.errors import RelookError
from relook.lines import READ_ERRORS

# A row's number from 1, and its cells.
Row = tuple[int, list[str]]

_ZIP, _OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET = re.compile(rb"PAR1[\x00-\x1f]")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
_EXPORT = "Export its content as text, CSV or JSON lines."
_UNPACK = "Unpack it, and give the files inside."
_OTHER_FILES = {
    rb"%PDF-\d": ("a PDF document", _EXPORT),
    rb"\{\\rtf": ("an RTF document", _EXPORT),
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"ARROW1\0|\xff{4}": ("an Arrow file", "Save it as Parquet."),
    rb"\x89PNG|\xff\xd8\xff": ("an image", "Give the text itself."),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7-Zip or RAR archive", _UNPACK),
    rb"(?s).{257}ustar[\0 ][0 ]": ("a tar archive", _UNPACK),
}


@dataclass(frozen=True)
class Sheet:
    """A workbook's sheet, or a whole Parquet file, whose `name` is empty.

    Parquet's headings are row 0, and its lists and records are JSON. If it has any, `records`
    gives its rows with their types, in place of `rows`. `metadata` is its schema's.
    """

    name: str
    rows: Iterator[Row]
    records: Iterator[dict[str, Any]] | None = None
    metadata: dict[bytes, bytes] = field(default_factory=dict)


def holds_sheets(path: Path) -> bool:
    """True for a workbook or Parquet, and False for text. Other binary files are refused."""
    if not path.is_file():  # A pipe can be read only once, and the text reader reports the rest.
        return False
    with _opened(path) as file:
        start = file.read(512)
        if start.startswith(_ZIP):
            _check_archive(file, start, path)
    for signature, (kind, remedy) in _OTHER_FILES.items():
        if re.match(signature, start):
            raise RelookError(f"{path}: the file is {kind}, which is not read. {remedy}")
    return start.startswith((_ZIP, _OFFICE)) or bool(_PARQUET.match(start))


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Every sheet, without its empty rows. Cells are not trimmed. Read each before the next."""
    with _opened(path) as file:
        is_parquet = _PARQUET.match(file.read(5))
        file.seek(0)
        yield from _parquet(file, path) if is_parquet else _workbook(file, path)


def unpacked_size(path: Path, limit: int) -> int:
    """Any file's bytes once decompressed, counted until they pass `limit`. A pipe has none."""
    if not path.is_file():
        return 0
    stored, size = path.stat().st_size, 0
    # Reading reports a damaged file.
    faults = (*READ_ERRORS, zipfile.BadZipFile, ValueError)
    with suppress(*faults), xopen(path, "rb", threads=0) as file:
        size = len(start := file.read(5))
        if start.startswith(_ZIP):
            size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        elif _PARQUET.match(start):
            from pyarrow import parquet

            about = parquet.read_metadata(file)
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        else:
            while max(stored, size) <= limit and (block := file.read(1 << 20)):
                size += len(block)
    return max(stored, size)


def cell_text(value: Any) -> str:
    """As a spreadsheet shows it: 1871, not 1871.0."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float():
            return str(int(value)) if value.is_integer() else f"{value:.15g}".replace("nan", "")
        case bytes():
            return value.decode("utf-8", "replace")
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=cell_text)
    return str(value)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with _reading(path, "cannot be read", *READ_ERRORS), xopen(path, "rb", threads=0) as file:
        yield file


@contextmanager
def _reading(path: Path, problem: str, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except faults as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise RelookError(f"{path}: {problem} ({cause}). Check the path and the file.") from error


def _check_archive(file: IO[bytes], start: bytes, path: Path) -> None:
    with _reading(path, "a damaged workbook or ZIP archive", zipfile.BadZipFile):
        names = zipfile.ZipFile(file).namelist()
    if "word/document.xml" in names:
        raise RelookError(f"{path}: the file is a Word document, which is not read. {_EXPORT}")
    if _WORKBOOK_PARTS.isdisjoint(names) and b"opendocument.spreadsheet" not in start:
        inside = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
        raise RelookError(f"{path}: the file is a ZIP archive (of {inside}). {_UNPACK}")


def _workbook(file: IO[bytes], path: Path) -> Iterator[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

    with _reading(path, "a damaged or locked workbook, or another Office file", CalamineError):
        workbook = CalamineWorkbook.from_filelike(file)
        for name in workbook.sheet_names:
            try:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                merged = sheet.merged_cell_ranges
            except MergedCellsNotSupported:  # OpenDocument
                sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
            cells = sheet.to_python(skip_empty_area=False)
            for (top, left), (bottom, _) in merged:  # A merged cell speaks for each of its rows.
                for row in cells[top + 1 : bottom + 1]:
                    row[left : left + 1] = cells[top][left : left + 1]
            rows = enumerate(([*map(cell_text, row)] for row in cells), 1)
            yield Sheet(name, (row for row in rows if any(row[1])))


def _parquet(file: IO[bytes], path: Path) -> Iterator[Sheet]:
    from pyarrow import ArrowException, parquet, types

    fault = (path, "a damaged Parquet file", ArrowException, OSError, ValueError)
    with _reading(*fault):
        table = parquet.ParquetFile(file)
    # pandas stores its row numbers under such a name.
    headings = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]

    def records() -> Iterator[dict[str, Any]]:
        with _reading(*fault):
            for batch in table.iter_batches(4096, columns=headings):
                yield from batch.to_pylist()

    def rows() -> Iterator[Row]:
        yield 0, headings
        for number, record in enumerate(records(), 1):
            if any(cells := [cell_text(record[heading]) for heading in headings]):
                yield number, cells

    is_nested = any(map(types.is_nested, table.schema_arrow.types))
    yield Sheet("", rows(), records() if is_nested else None, table.schema_arrow.metadata or {})
