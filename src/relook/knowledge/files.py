"""Knowledge files as statements: triples, name lists and JSON lines of descriptions."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from pydantic import BaseModel, Field

from relook.errors import RelookError, warn
from relook.json_lines import as_shape, holds_json, looks_like_json_object, parse_json
from relook.knowledge.entries import Fact, Statement
from relook.knowledge.layout import Table, find_table
from relook.knowledge.tables import Row, filled_width, read_rows
from relook.lines import line_error, read_lines
from relook.settings import KnowledgeFormat

MAX_TITLE_CHARACTERS = 1_000
_SAMPLE_LINES = 200
_FREQUENCY = re.compile(r"[\d.]+\W?")
_LINK_MARKUP = re.compile("</?a>")  # CN-DBpedia


class _Description(BaseModel, extra="allow"):
    title: str = Field(pattern=r"\S", max_length=MAX_TITLE_CHARACTERS)
    text: str | None = None
    aliases: list[str] | None = None
    facts: list[Fact] = []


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
    table = find_table(sample, kind, path)
    rows = read_rows(((n, line) for n, line in lines if n > table.header), table.separator, path)
    return _table_statements(rows, table, path, setting)


def _descriptions(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[Statement]:
    left_out = set()
    for number, line in lines:
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        record = as_shape(_Description, parse_json(line, place), place)
        aliases = [("alias", alias) for alias in record.aliases or []]
        facts = [("description", record.text or ""), *aliases, *record.facts]
        for key, extra in (record.model_extra or {}).items():
            for value in extra if isinstance(extra, list) else [extra]:
                if isinstance(value, str) and key not in ("id", "url"):
                    facts.append((key, value))
                else:
                    left_out.add(key)
        kept = [(_storable(key), _storable(value)) for key, value in facts if value.strip()]
        yield _storable(record.title), kept
    if left_out:
        warn(f"{path}: keys left out: {', '.join(sorted(left_out)[:10])}.")


def _storable(text: str) -> str:
    """JSON can spell half an emoji, which no index can hold."""
    return text.strip().encode("utf-8", "replace").decode("utf-8")


def _table_statements(
    rows: Iterable[Row], table: Table, path: Path, setting: str
) -> Iterator[Statement]:
    needed = 1 + max([table.title, *(table.triple or ())])
    total = skipped = first_skipped = 0
    for number, cells in rows:
        total += 1
        if len(cells) < needed or (len(cells) > table.width and filled_width(cells) > table.width):
            raise line_error(
                path,
                number,
                f"{filled_width(cells)} fields where {table.width} are expected, separated by "
                f"{table.separator!r}. Correct the row, name the columns in a header "
                f"(subject, predicate, object), or set {setting.format('format')}.",
            )
        title, facts = cells[table.title], _facts(cells, table)
        if len(title) > MAX_TITLE_CHARACTERS:
            problem = f"the name has over {MAX_TITLE_CHARACTERS:,} characters. Shorten it."
            raise line_error(path, number, problem)
        if title and (facts or not table.triple):
            yield title, facts
        else:
            skipped, first_skipped = skipped + 1, first_skipped or number
    if skipped == total:
        raise RelookError(f"{path}: no row has all its fields. Add facts, or leave the file out.")
    if skipped:
        warn(f"{path}, line {first_skipped}: left out for an empty field ({skipped} in all).")


def _facts(cells: list[str], table: Table) -> list[Fact]:
    if table.triple:
        predicate, value = cells[table.triple[0]], _LINK_MARKUP.sub("", cells[table.triple[1]])
        return [(predicate, value)] if predicate and value else []
    facts = [(name, cells[n]) for n, name in table.facts.items() if n < len(cells) and cells[n]]
    return [fact for fact in facts if not (fact[0] == "type" and _FREQUENCY.fullmatch(fact[1]))]
