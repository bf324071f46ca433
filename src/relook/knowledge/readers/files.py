"""Knowledge files, whatever their formats, as entries. Each file or sheet is one part."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from relook.errors import RelookError, warn
from relook.json_lines import holds_json
from relook.knowledge.entries import Entry, Statement, gather
from relook.knowledge.readers.columns import Column, chosen, storable
from relook.knowledge.readers.records import Records, is_json_list, read_json
from relook.knowledge.readers.tables.cells import (
    SAMPLE_ROWS,
    Line,
    Table,
    open_lines,
    sheet_tables,
    text_table,
)
from relook.knowledge.readers.tables.header import find_header
from relook.knowledge.readers.tables.layout import find_layout, is_prose, own_headings
from relook.knowledge.readers.tables.rows import row_entries
from relook.knowledge.readers.vocabulary import plain
from relook.lines import line_error
from relook.settings import KnowledgeSettings
from relook.sheets import cell_text, holds_sheets

# Text that is no table, and whose lines would pass for names.
_OTHER_FORMATS = {
    "an OBO ontology": r"format-version: *\d|\[Term\]\s*\nid:",
    "RDF (Turtle)": r"@(prefix|base) |(?i:prefix) +\w*: *<",
    "RDF (N-Triples)": r"<\w+:\S+>\s+<\w+:\S+>\s+\S.*\.\s*$",
    "XML or HTML": r"\s*<(\?xml|!(?i:doctype) \w+[ >]|html\b|rdf:RDF)|\A<(\w+)[^<>]*>\s*<\w",
    "an OWL ontology": r"Prefix\(\w*:=|Ontology[(:] ?<",
    "an SQL dump": r"CREATE TABLE .*\(|INSERT INTO .*VALUES",
    "a CC-CEDICT dictionary": r"# CC-CEDICT",
    "MeSH in ASCII": r"\*NEWRECORD$",
    "a PubTator corpus": r"\d+\|t\|",
    "a CoNLL corpus": r"\S+[ \t]+(?:\S+[ \t]+)*B-(\S+)\n\S+[ \t]+(?:\S+[ \t]+)*(?:[IME]-\S+|O)$",
    "YAML": r"[\w-]+:\s*\n *(- |  \w+:)|\A(---\n)?- \w+: ",
}
_DATE = re.compile(r".{0,40}\b\d{4}[-./]\d\d?[-./]\d\d?")
_HAN = re.compile("[\u4e00-\u9fff]")
_JIEBA_TAG = "[a-z]|n[rstzw]|nr(?:t|fg)|[av][dgn]|eng"
_JIEBA = re.compile(rf"(.+?)(?:\s+\d+(?:\s+([A-Za-z_]+))?|\s+({_JIEBA_TAG}))?")
_TYPE_NAME = re.compile(r"(?!(?i:sheet|data)$|工作表)[^\W\d_]\D*")
_NOTES = re.compile(r"(?i)read ?me|notes?|instructions?|about|change ?log|.{0,2}说明|备注")
_MEANINGS = {
    "fact": "a fact",
    "list": "names of this type",
    "alias": "aliases",
    "row number": "row numbers, left out",
    "frequency": "frequencies, left out",
    "no heading": "no heading, left out",
}


@dataclass(frozen=True)
class Part:
    """A file, or one sheet of it. Its rows are read only as they are asked for."""

    place: str
    columns: list[Column]
    rows: Iterator[Entry]
    sheet_type: str = ""


def all_statements(
    settings: KnowledgeSettings, setting: str = "knowledge.{}"
) -> Iterator[Statement]:
    """Row by row, so that a caller can stop early."""
    for name in settings.files:
        yield from read_statements(Path(name), settings, setting=setting)


def read_entries(settings: KnowledgeSettings, setting: str = "knowledge.{}") -> Iterator[Entry]:
    """The rows of one entry merge, whichever files they come from."""
    return gather(part.rows for part in _parts(settings, setting))


def describe_files(settings: KnowledgeSettings) -> Iterator[str]:
    """How each column of each file and sheet is understood, from its first rows."""
    for part in _parts(settings, "knowledge.{}"):
        yield f"{part.place}:"
        for number, column in enumerate(part.columns, 1):
            if column.heading or column.role != "no heading":
                yield f"  {column.heading or f'column {number}'}: {_meaning(column)}"
        if part.sheet_type:
            yield f"  The sheet's name: the type, {part.sheet_type}"
        if entry := next(part.rows, None):
            details = "; ".join(filter(None, [entry.id and f"id {entry.id}", entry.text]))
            example = " ".join(f"{entry.title} ({details})".removesuffix(" ()").split())
            yield f"  For example: {example[:200]}{'...' * (len(example) > 200)}"


def _meaning(column: Column) -> str:
    if column == Column("", "type"):
        return "type, if there is one and it is no number"
    return _MEANINGS.get(column.role, column.role) + ", also parted by commas" * column.commas


def _parts(settings: KnowledgeSettings, setting: str) -> Iterator[Part]:
    """A heading in `knowledge.columns` may be missing from some files, but not from all."""
    found: dict[str | int, str] = {}
    for name in settings.files:
        for part in read_parts(Path(name), settings, setting):
            for number, column in enumerate(part.columns, 1):
                found |= {number: "", plain(column.heading): column.heading}
            yield part
    for key, _ in chosen(settings.columns) if settings.files else []:
        if key not in found and plain(str(key)) not in found:
            headings = ", ".join(filter(None, found.values()))
            raise RelookError(
                f"{', '.join(settings.files)}: knowledge.columns names the column {key!r}, which "
                f"is not among the headings ({headings}). Correct it."
            )


def read_parts(path: Path, settings: KnowledgeSettings, setting: str) -> Iterator[Part]:
    """`setting` is a template for how the user names an option, such as `knowledge.{}`."""
    if holds_sheets(path):
        yield from _sheet_parts(path, settings, setting)
        return
    sample, lines = open_lines(path, settings.encoding, setting.format("encoding"))
    if settings.format in ("auto", "jsonl") and (is_json_list(sample) or holds_json(sample, path)):
        yield _json_part(path, sample, lines, settings, setting)
    elif settings.format == "jsonl":
        raise line_error(path, sample[0][0], "not JSON lines. Write one object on each line.")
    else:
        yield _table_part(_text_table(path, sample, lines, settings), settings, setting)


def read_statements(
    path: Path, settings: KnowledgeSettings | None = None, *, setting: str
) -> Iterator[Statement]:
    for part in read_parts(path, settings or KnowledgeSettings(), setting):
        yield from ((row.title, row.facts) for row in part.rows)


def _sheet_parts(path: Path, settings: KnowledgeSettings, setting: str) -> Iterator[Part]:
    sheets = []
    for table in sheet_tables(path):
        if not table.sheet:  # Parquet, which is read as it goes.
            yield _table_part(table, settings, setting)
            return
        if not _is_notes(table):
            sheets.append(table)
    if not sheets:
        raise RelookError(f"{path}: no sheet holds names. Add some, or leave the file out.")
    parts = [(table.sheet, _table_part(table, settings, setting)) for table in sheets]
    # With a sheet for each type, no column says it. Beside sheets that do, one may just add facts,
    # unless it has nothing but names.
    by_sheet = len(parts) > 1 and all(_lacks_types(part) for _, part in parts)
    for sheet, part in parts:
        is_bare = len(parts) > 1 and all(c.role == "name" for c in part.columns if c.heading)
        is_type = (by_sheet or (is_bare and _lacks_types(part))) and _TYPE_NAME.fullmatch(sheet)
        yield _of_type(part, sheet.strip()) if is_type else part


def _lacks_types(part: Part) -> bool:
    return not any(c.role == "subject" or (c.role == "type" and c.heading) for c in part.columns)


def _of_type(part: Part, kind: str) -> Part:
    if any(column.role == "list" for column in part.columns):
        return part
    typed = (e if e.types else replace(e, facts=[("type", kind), *e.facts]) for e in part.rows)
    return replace(part, rows=typed, sheet_type=kind)


def _table_part(table: Table, settings: KnowledgeSettings, setting: str) -> Part:
    layout = find_layout(table, settings, setting.format("format"))
    return Part(table.place, layout.columns, row_entries(table, layout, setting.format("format")))


def _is_notes(table: Table) -> bool:
    """A sheet that explains its workbook. Refusing it would refuse the whole file."""
    if not table.sheet or find_header(table.sample) is not None:
        return False
    texts = [max(cells, key=len) for _, cells in table.sample]
    is_lone = all(sum(map(bool, cells)) == 1 for _, cells in table.sample)
    if is_notes := bool(_NOTES.fullmatch(table.sheet)) or (is_lone and is_prose(texts)):
        warn(f"{table.place}: left out as notes. If it holds names, head them `name`.")
    return is_notes


def _json_part(
    path: Path, sample: list[Line], lines: Iterator[Line], settings: KnowledgeSettings, setting: str
) -> Part:
    rest = read_json(sample, lines, path)
    start = list(islice(rest, SAMPLE_ROWS))
    if not start:
        raise RelookError(f"{path}: the list is empty. Add to it, or leave the file out.")
    if all(isinstance(value, list) for _, value in start):
        listed = (v if isinstance(v, list) else [v] for _, v in chain(start, rest))
        rows = list(enumerate(([storable(cell_text(c)) for c in row] for row in listed), 1))
        rows = [row for row in rows if any(row[1])]
        return _table_part(Table(path, rows[:SAMPLE_ROWS], rows), settings, setting)
    records = Records(settings.columns)
    found = (records.columns(value, place) for place, value in start if isinstance(value, dict))
    columns = list(dict.fromkeys(chain.from_iterable(found))) or [Column("", "name")]
    if Column("text", "name") in columns and is_prose(
        [str(v.get("text")) for _, v in start if isinstance(v, dict)]
    ):
        raise RelookError(f"{start[0][0]}: `text` holds sentences, not names. Add a `name`.")
    return Part(str(path), columns, records.entries(chain(start, rest), path))


def _text_table(
    path: Path, sample: list[Line], lines: Iterator[Line], settings: KnowledgeSettings
) -> Table:
    opening = "\n".join(line[:300] for _, line in sample[:40])
    named = own_headings(settings)
    table = text_table(path, sample, lines, lambda rows: find_header(rows, named) is not None)
    if find_header(table.sample, named) is not None:
        return table
    for kind, signature in _OTHER_FORMATS.items():
        if re.search(f"^(?:{signature})", opening, re.MULTILINE):
            problem = f"the file is {kind}, which is not read. Save its names and facts as a table."
            raise line_error(path, sample[0][0], problem)
    if above := _title_block(sample):
        warn(f"{path}: the dated lines above line {above} are read as a title, not as names.")
        kept = (row for row in table.rows if row[0] > above)
        table = replace(table, sample=[row for row in table.sample if row[0] > above], rows=kept)
    if _is_jieba([cells[0] for _, cells in table.sample if len(cells) == 1], len(table.sample)):
        split = ((number, [*_jieba(cells[0]), *cells[1:]]) for number, cells in table.rows)
        table = replace(table, rows=split)
    return table


def _title_block(sample: list[Line]) -> int:
    """The empty line that ends a dated block above a list of names."""
    for count, (number, line) in enumerate(sample[:6]):
        if not line.strip():
            return number * any(_DATE.fullmatch(above.strip()) for _, above in sample[:count])
    return 0


def _jieba(line: str) -> list[str]:
    """jieba's dictionary has a word, and then perhaps a frequency and a tag, after spaces."""
    match = _JIEBA.fullmatch(line[:2000])
    return [match[1], match[2] or match[3] or ""] if match else [line]


def _is_jieba(lines: list[str], rows: int) -> bool:
    """A dictionary has each word once, where a list of models has `小米 8` and `小米 9`."""
    words = [word for line in lines if (word := _jieba(line)[0]) != line and _HAN.search(word)]
    return 2 * len(set(words)) >= rows > 1 and len(set(words)) >= 0.9 * len(words)
