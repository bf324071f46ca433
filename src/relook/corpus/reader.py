"""Any supported corpus to documents."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from relook.corpus.formats import detection
from relook.corpus.formats.aste import read_aste
from relook.corpus.formats.brat import read_brat
from relook.corpus.formats.cells import split_rows, trimmed
from relook.corpus.formats.columns import read_columns
from relook.corpus.formats.duie import read_duie
from relook.corpus.formats.label_studio import read_label_studio
from relook.corpus.formats.parquet import parquet_values, stored_size
from relook.corpus.formats.pubtator import read_pubtator
from relook.corpus.formats.spans import SPAN_FORMATS, read_spans
from relook.corpus.formats.tag_lists import read_tag_lists
from relook.corpus.offsets import settle_offsets
from relook.corpus.records import Record, Remarks, to_document
from relook.corpus.tagging import merge_tagged_spans
from relook.corpus.tokens import join_tokens
from relook.corpus.unreviewed import without_unreviewed
from relook.document import Document
from relook.errors import RelookError
from relook.json_lines import Placed, holds_json, json_values
from relook.lines import read_lines, unpacked_size
from relook.settings import CorpusFormat, ReadingSettings, setting_name
from relook.sheets import Row, Sheet, holds_sheets, read_sheets

# Once unpacked. A corpus is held in memory.
MAX_CORPUS_BYTES = 500_000_000
# A BOM before a separator is a token.
_BOM = re.compile("\ufeff+(?![\ufeff \t])")

Lines = Iterable[tuple[int, str]]


class Corpus(NamedTuple):
    format: CorpusFormat
    documents: list[Document]


def read_corpus(
    path: Path, settings: ReadingSettings, setting: str = "data.{}", lines: Lines | None = None
) -> Corpus:
    """`setting` is a template for how the user names an option. `lines` are the file's, if open."""
    remarks = Remarks()
    kind, records = _Source(path, settings, remarks, setting).read(lines)
    records = without_unreviewed(records, kind, settings, remarks, setting)
    if not records:
        remarks.show()
        raise RelookError(f"{path}: there are no labelled texts in it. Check the file.")
    if isinstance(records[0].text, list):
        records = join_tokens(records)
    else:
        name = setting_name(setting, "offsets")
        records = settle_offsets(records, kind, settings.offsets, remarks, name)
    documents = [to_document(record, remarks) for record in merge_tagged_spans(records, remarks)]
    remarks.show()
    return Corpus(kind, documents)


class _Source(NamedTuple):
    """A file becomes lines, rows or JSON values, and those become records."""

    path: Path
    settings: ReadingSettings
    remarks: Remarks
    setting: str

    def read(self, lines: Lines | None) -> tuple[CorpusFormat, list[Record]]:
        path, kind, encoding = self.path, self.settings.format, self.settings.encoding
        files = [*path.rglob("*.txt"), *path.rglob("*.ann")] if path.is_dir() else [path]
        self._check_size(sum(unpacked_size(file, MAX_CORPUS_BYTES) for file in files))
        name = setting_name(self.setting, "encoding")
        if kind == "brat" or (kind == "auto" and (path.is_dir() or path.suffix == ".ann")):
            return "brat", list(read_brat(path, encoding, self.remarks, name))
        if path.suffix == ".spacy":
            raise RelookError(
                f"{path}: the file is a spaCy DocBin, which is not read. Write each document's "
                "`doc.to_json()` on a line."
            )
        if holds_sheets(path):
            return self._from_sheets()
        return self._from_lines(self._checked(lines or read_lines(path, encoding, name)))

    def _from_sheets(self) -> tuple[CorpusFormat, list[Record]]:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(self.path) as workbook:
            self._check_size(sum(part.file_size for part in workbook.infolist()))
        self._check_size(stored_size(self.path))
        if (values := parquet_values(self.path)) is not None:
            return self._from_json(values)
        records = []
        for sheet in read_sheets(self.path):
            place = Path(f"{self.path}, sheet {sheet.name}") if sheet.name else self.path
            records += read_columns(_with_gaps(sheet), place, *self[1:])
        return "columns", records

    def _from_lines(self, rest: Iterator[tuple[int, str]]) -> tuple[CorpusFormat, list[Record]]:
        path, kind = self.path, self.settings.format
        opening = list(islice(dropwhile(lambda numbered: not numbered[1].strip(), rest), 10))
        lines = chain(opening, rest)
        if kind == "auto" and not holds_json(opening, path):
            detection.refuse_unread(opening, path)
            kind = detection.line_format(opening)
        if kind == "aste":
            return kind, list(read_aste(lines, path))
        if kind == "pubtator":
            return kind, list(read_pubtator(lines, path, self.remarks))
        if kind == "columns":
            return kind, read_columns(split_rows(lines, path), *self)
        return self._from_json(json_values(lines, path))

    def _from_json(self, values: list[Placed]) -> tuple[CorpusFormat, list[Record]]:
        kind, values = self.settings.format, detection.as_records(values)
        if kind == "auto":
            kind = detection.json_format(values, self.remarks, setting_name(self.setting, "format"))
        if kind in SPAN_FORMATS:
            return kind, list(read_spans(values, kind, self.remarks))
        if kind == "duie":
            return kind, list(read_duie(values, self.remarks))
        if kind == "label-studio":
            return kind, list(read_label_studio(values, self.remarks))
        return "tokens", list(read_tag_lists(values, *self[1:]))

    def _checked(self, lines: Lines) -> Iterator[tuple[int, str]]:
        """A pipe's size is not known beforehand. A BOM shows where two files were joined."""
        size = 0
        for number, line in lines:
            if (size := size + len(line) + 1) > MAX_CORPUS_BYTES:
                self._check_size(size)
            if line.startswith("\ufeff") and (bom := _BOM.match(line)):
                yield number, ""
                line = line[bom.end() :]
            yield number, line

    def _check_size(self, size: int) -> None:
        if size > MAX_CORPUS_BYTES:
            raise RelookError(
                f"{self.path}: over the limit of {MAX_CORPUS_BYTES:,} bytes for a corpus. "
                "Use a part of it."
            )


def _with_gaps(sheet: Sheet) -> Iterator[Row]:
    """A sheet comes without its empty rows, which end sentences."""
    last = None
    for number, cells in sheet.rows:
        if last is not None and number > last + 1:
            yield number - 1, []
        yield (last := number), trimmed(cells)
