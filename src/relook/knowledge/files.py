"""Knowledge files as statements: triples, name lists and JSON lines of descriptions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pydantic import BaseModel, Field

from relook.errors import RelookError, warn
from relook.json_lines import as_shape, holds_json, looks_like_json_object, parse_json
from relook.knowledge.subjects import Statement
from relook.knowledge.tables import SEPARATORS, Row, filled_width, read_rows
from relook.lines import line_error, read_lines
from relook.settings import KnowledgeFormat

MAX_TITLE_CHARACTERS = 1_000
_SAMPLE_LINES = 200
_NAME = {"name", "title", "entity", "subject", "实体", "名称"}
_TRIPLE_HEADINGS = (
    _NAME | {"s", "head", "source", "主语", "头实体"},
    {"predicate", "p", "relation", "property", "attribute", "属性", "关系", "谓语"},
    {"object", "o", "tail", "target", "value", "值", "属性值", "宾语", "尾实体"},
)
_NAME_HEADINGS: tuple[set[str], ...] = (_NAME, {"type", "label", "category", "tag", "类型", "标签"})
_DATE = re.compile(r".{0,40}\b\d{4}[-./]\d\d?[-./]\d\d?")
_FREQUENCY = re.compile(r"[\d.]+\W?")
_LINK_MARKUP = re.compile("</?a>")  # CN-DBpedia

Lines = Iterable[tuple[int, str]]


class _Description(BaseModel):
    title: str = Field(pattern=r"\S", max_length=MAX_TITLE_CHARACTERS)
    text: str | None = None
    aliases: list[str] | None = None
    facts: list[tuple[str, str]] = []


@dataclass(frozen=True)
class _Table:
    """Three columns are a triple, two a name and its type. Data starts after line `header`."""

    separator: str
    columns: list[int]
    width: int
    header: int = 0


def read_statements(
    path: Path, *, kind: KnowledgeFormat = "auto", encoding: str = "utf-8", setting: str
) -> Iterator[Statement]:
    """`setting` is a template for how the user names an option, such as `knowledge.{}`."""
    rest = read_lines(path, encoding, setting.format("encoding"))
    first = next(((number, line) for number, line in rest if line.strip()), None)
    if first is None:
        raise RelookError(f"{path}: the file is empty. Add facts to it, or leave it out.")
    sample = [first, *islice(rest, _SAMPLE_LINES)]
    lines = chain(sample, rest)
    if kind == "jsonl" or (kind == "auto" and holds_json(sample, path)):
        if not looks_like_json_object(first[1]):
            raise line_error(path, first[0], "not JSON lines. Write one object on each line.")
        return _descriptions(lines, path)
    table = _find_header(sample, kind, path) or _guess_table(sample, kind, path)
    rows = read_rows(((n, line) for n, line in lines if n > table.header), table.separator, path)
    return _table_statements(rows, table, path, setting)


def _descriptions(lines: Lines, path: Path) -> Iterator[Statement]:
    for number, line in lines:
        if line.strip():
            place = f"{path}, line {number}"
            record = as_shape(_Description, parse_json(line, place), place)
            aliases = [("alias", alias) for alias in record.aliases or []]
            facts = [("description", record.text or ""), *aliases, *record.facts]
            kept = [(_storable(key), _storable(value)) for key, value in facts if value.strip()]
            yield _storable(record.title), kept


def _storable(text: str) -> str:
    """JSON can spell half an emoji, which no index can hold."""
    return text.strip().encode("utf-8", "replace").decode("utf-8")


def _table_statements(
    rows: Iterable[Row], table: _Table, path: Path, setting: str
) -> Iterator[Statement]:
    is_triple = len(table.columns) == 3
    total = skipped = first_skipped = 0
    for number, cells in rows:
        total += 1
        too_few = is_triple and len(cells) <= max(table.columns)
        if too_few or (len(cells) > table.width and filled_width(cells) > table.width):
            raise line_error(
                path,
                number,
                f"{filled_width(cells)} fields where {table.width} are expected, separated by "
                f"{table.separator!r}. Correct the row, name the columns in a header "
                f"(subject, predicate, object), or set {setting.format('format')}.",
            )
        title, *rest = (cells[column] if column < len(cells) else "" for column in table.columns)
        if len(title) > MAX_TITLE_CHARACTERS:
            problem = f"the name has over {MAX_TITLE_CHARACTERS:,} characters. Shorten it."
            raise line_error(path, number, problem)
        if not title or (is_triple and not all(rest)):
            skipped, first_skipped = skipped + 1, first_skipped or number
        elif is_triple:
            yield title, [(rest[0], _LINK_MARKUP.sub("", rest[1]))]
        else:
            yield (
                title,
                [("type", name) for name in rest if name and not _FREQUENCY.fullmatch(name)],
            )
    if skipped == total:
        raise RelookError(f"{path}: no row has all its fields. Add facts, or leave the file out.")
    if skipped:
        warn(f"{path}, line {first_skipped}: left out for an empty field ({skipped} in all).")


def _sample_rows(sample: Lines, separator: str, path: Path) -> list[Row]:
    rows: list[Row] = []
    with suppress(RelookError):  # The sample may end inside a field; real faults are met again.
        rows.extend(read_rows(sample, separator, path))
    return rows


def _find_header(
    sample: Sequence[tuple[int, str]], kind: KnowledgeFormat, path: Path
) -> _Table | None:
    layouts = {"triples": [_TRIPLE_HEADINGS], "names": [_NAME_HEADINGS]}
    for headings in layouts.get(kind, [_TRIPLE_HEADINGS, _NAME_HEADINGS]):
        for separator in SEPARATORS:
            for number, cells in _sample_rows(sample[:10], separator, path):
                names = [cell.casefold() for cell in cells]
                found = [[n for n, name in enumerate(names) if name in known] for known in headings]
                if all(found):
                    columns = [places[0] for places in found]
                    if others := [c for n, c in enumerate(cells) if c and n not in columns]:
                        warn(f"{path}, line {number}: columns left out: {', '.join(others)}.")
                    return _Table(separator, columns, filled_width(cells), number)
                if found == [[0], [1], []] and len(cells) == 2:
                    raise line_error(path, number, "the header has no object column. Add one.")
                if filled_width(cells) >= len(headings) and all(cells[: len(headings)]):
                    break  # Data, so what follows is no header.
    return None


def _guess_table(sample: Sequence[tuple[int, str]], kind: KnowledgeFormat, path: Path) -> _Table:
    rows = {separator: _sample_rows(sample, separator, path) for separator in SEPARATORS}
    widths = {mark: Counter(min(filled_width(c), 3) for _, c in rows[mark]) for mark in SEPARATORS}
    # "Auburn, Maine" is one name: a table's commas have no space after them.
    prose = all(", " in line for _, line in sample if "," in line)
    best = max(SEPARATORS, key=lambda mark: widths[mark][3])
    if kind == "triples" or (kind == "auto" and 2 * widths[best][3] >= widths[best].total() > 0):
        return _Table(best, [0, 1, 2], 3)
    typed = [m for m in (";", ",") if set(widths[m]) == {2} and not (m == "," and prose)]
    separator = typed[0] if typed and not widths["\t"][2] else "\t"
    return _Table(separator, [0, 1], 2, _title_block(sample, path))


def _title_block(sample: Sequence[tuple[int, str]], path: Path) -> int:
    """The last line above a list of names: a lone heading, or a dated block and an empty line."""
    if sample[0][1].strip().casefold() in _NAME:
        return sample[0][0]
    for count, (number, line) in enumerate(sample[:6]):
        if not line.strip():
            if not any(_DATE.fullmatch(above.strip()) for _, above in sample[:count]):
                break
            warn(f"{path}: the dated lines above line {number} are read as a title, not as names.")
            return number
    return 0
