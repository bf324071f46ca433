"""Any supported corpus to documents. A file becomes lines, rows or JSON, and those records."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from relook.corpus.annotations import Record, to_document
from relook.corpus.formats import detection, span_table
from relook.corpus.formats.aste import read_aste
from relook.corpus.formats.brat import read_brat
from relook.corpus.formats.class_names import with_class_names
from relook.corpus.formats.columns import read_columns
from relook.corpus.formats.duie import read_duie
from relook.corpus.formats.label_studio import read_label_studio
from relook.corpus.formats.pubtator import read_pubtator
from relook.corpus.formats.rows import sheet_rows, split_rows
from relook.corpus.formats.spans import SPAN_FORMATS, read_spans
from relook.corpus.formats.tag_lists import read_tag_lists
from relook.corpus.offsets import join_tokens, settle_offsets
from relook.corpus.source import Source
from relook.corpus.tagging import merge_tagged_spans
from relook.corpus.text_column import exact_rows
from relook.corpus.unreviewed import without_unreviewed
from relook.document import Document
from relook.errors import RelookError
from relook.json_lines import Placed, holds_json, json_values
from relook.lines import Line, TextFile, without_ends
from relook.settings import CorpusFormat, ReadingSettings
from relook.sheets import holds_sheets, read_sheets, unpacked_size

# Once unpacked. A corpus is held in memory.
MAX_CORPUS_BYTES = 500_000_000
# A BOM before a separator is a token.
_BOM = re.compile("\ufeff+(?![\ufeff \t])")
_OPENING = 20

_Found = tuple[CorpusFormat, Iterable[Record]]


class Corpus(NamedTuple):
    format: CorpusFormat
    documents: list[Document]


def read_corpus(
    path: Path,
    settings: ReadingSettings,
    setting: str = "data.{}",
    lines: Iterable[Line] | None = None,
) -> Corpus:
    """`setting` is a template for how the user names an option. `lines` are the file's, if open."""
    source = Source(str(path), settings, setting)
    remarks = source.remarks
    kind, found = _from_path(path, lines, source)
    records = without_unreviewed(list(found), kind, source)
    if not records:
        remarks.show()
        raise RelookError(f"{path}: there are no labelled texts in it. Check the file.")
    has_tokens = isinstance(records[0].text, list)
    records = join_tokens(records) if has_tokens else settle_offsets(records, kind, source)
    documents = [to_document(record, remarks) for record in merge_tagged_spans(records, remarks)]
    remarks.show()
    return Corpus(kind, documents)


def _from_path(path: Path, lines: Iterable[Line] | None, source: Source) -> _Found:
    kind = source.settings.format
    files = [*path.rglob("*.txt"), *path.rglob("*.ann")] if path.is_dir() else [path]
    _check_size(sum(unpacked_size(file, MAX_CORPUS_BYTES) for file in files), source)
    if kind == "brat" or (kind == "auto" and (path.is_dir() or path.suffix == ".ann")):
        return "brat", read_brat(path, source)
    if path.suffix == ".spacy":
        raise RelookError(
            f"{path}: the file is a spaCy DocBin, which is not read. Write each document's "
            "`doc.to_json()` on a line."
        )
    if holds_sheets(path):
        return _from_sheets(path, source)
    file = TextFile(path, source.settings.encoding, source.setting("encoding"))
    return _from_lines(_checked(lines or file.lines(), source), source)


def _from_sheets(path: Path, whole: Source) -> _Found:
    records: list[Record] = []
    for sheet in read_sheets(path):
        name = f"{path}, sheet {sheet.name}" if sheet.name else str(path)
        source = replace(whole, name=name, unit="row")
        if sheet.records:
            values = enumerate(with_class_names(sheet.records, sheet.metadata), 1)
            return _from_json([(source.at(number), value) for number, value in values], source)
        opening = list(islice(sheet.rows, _OPENING))
        rows = chain(opening, sheet.rows)
        if header := span_table.find_header(opening, source.settings):
            records += span_table.read_span_table(rows, header, source)
        elif any(sum(map(bool, cells)) > 1 for _, cells in opening):
            records += read_columns(sheet_rows(rows), source)
        elif opening:
            source.remarks.add(name, "a sheet of one column holds no labels, and is left out.")
    if len({type(record.text) for record in records}) > 1:
        raise RelookError(f"{path}: some sheets list tokens, and others spans. Save them apart.")
    return "columns", records


def _from_lines(rest: Iterator[Line], source: Source) -> _Found:
    kind = source.settings.format
    opening = list(islice(dropwhile(lambda line: not line[1].strip(), rest), _OPENING))
    lines, bare = chain(opening, rest), list(without_ends(opening))
    if kind == "auto" and not holds_json(bare, Path(source.name)):
        detection.refuse_unread(bare, source.name)
        kind = detection.line_format(bare)
    if kind == "aste":
        return kind, read_aste(without_ends(lines), source)
    if kind == "pubtator":
        return kind, read_pubtator(without_ends(lines), source)
    if kind != "columns":
        return _from_json(json_values(lines, source.name), source)
    if found := span_table.find_separator(opening, source.settings):
        separator, header = found
        rows = exact_rows(lines, separator, source.name)
        return kind, span_table.read_span_table(rows, header, source)
    return kind, read_columns(split_rows(without_ends(lines), source.name), source)


def _from_json(values: list[Placed], source: Source) -> _Found:
    kind, values = source.settings.format, detection.as_records(values)
    if kind == "auto":
        kind = detection.json_format(values, source)
    if kind in SPAN_FORMATS:
        return kind, read_spans(values, kind, source.remarks)
    if kind == "duie":
        return kind, read_duie(values, source.remarks)
    if kind == "label-studio":
        return kind, read_label_studio(values, source.remarks)
    return "tokens", read_tag_lists(values, source)


def _checked(lines: Iterable[Line], source: Source) -> Iterator[Line]:
    """A pipe's size is not known beforehand. A BOM shows where two files were joined."""
    size = 0
    for number, line in lines:
        _check_size(size := size + len(line), source)
        if line.startswith("\ufeff") and (bom := _BOM.match(line)):
            yield number, ""
            line = line[bom.end() :]
        yield number, line


def _check_size(size: int, source: Source) -> None:
    if size > MAX_CORPUS_BYTES:
        raise RelookError(
            f"{source.name}: over the limit of {MAX_CORPUS_BYTES:,} bytes for a corpus. "
            "Use a part of it."
        )
