"""Rules from tables, and from the patterns of spaCy's EntityRuler."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import regex

from relook.errors import RelookError, warn
from relook.json_lines import holds_json
from relook.knowledge.entries import check_title
from relook.knowledge.names.keys import name_key
from relook.knowledge.readers import vocabulary
from relook.knowledge.readers.columns import Column, entry_id, storable
from relook.knowledge.readers.records import read_json
from relook.knowledge.readers.tables.cells import (
    Table,
    filled_width,
    open_lines,
    sheet_tables,
    text_table,
)
from relook.knowledge.rules import Rule
from relook.sheets import Row, cell_text, holds_sheets

_FIELDS = {
    **dict.fromkeys(["pattern", "patterns", "regex", "regexp", "regular expression"], "pattern"),
    **dict.fromkeys(["正则", "正则表达式", "模式"], "pattern"),
    **dict.fromkeys(["rule", "action", "规则"], "rule"),
    **dict.fromkeys(["text", "phrase", "word", "mention"], "name"),
}
_ROLES = {"name": "name", "type": "label", "id": "id", "alias": "aliases"}
_RULES: dict[str, Literal["always", "never"]] = {
    **dict.fromkeys(["", "always", "总是", "始终"], "always"),
    **dict.fromkeys(["never", "从不", "禁止"], "never"),
}
_ALL_FIELDS = {*_FIELDS.values(), *_ROLES.values()}
_TOKEN_KEYS = {"LOWER", "TEXT", "ORTH"}
_CUT_REPEAT = regex.compile(r"(?<!\\|\\[pPN]|\[)\{\d*$")

Fields = dict[str, str]


def read_rules(
    paths: Iterable[Path | str], encoding: str = "utf-8", setting: str = "rules.encoding"
) -> list[Rule]:
    """In the files' order. `setting` is where the user names the encoding."""
    return [rule for path in paths for rule in _file_rules(Path(path), encoding, setting)]


def _file_rules(path: Path, encoding: str, setting: str) -> Iterator[Rule]:
    if holds_sheets(path):
        for table in sheet_tables(path):
            yield from _table_rules(table)
        return
    sample, lines = open_lines(path, encoding, setting)
    if holds_json(sample, path):
        left_out: set[str] = set()
        for place, record in read_json(sample, lines, path):
            fields, line = _record_fields(record, place), int(place.rpartition(" ")[2])
            left_out |= fields.keys() - _ALL_FIELDS
            yield from _rules(fields, place, file=path.name, line=line)
        if left_out:
            warn(f"{path}: keys left out: {', '.join(sorted(left_out)[:10])}.")
    else:
        yield from _table_rules(text_table(path, sample, lines, lambda rows: bool(_header(rows))))


def _field(heading: str) -> str | None:
    return _FIELDS.get(vocabulary.plain(heading)) or _ROLES.get(vocabulary.role(heading) or "")


def _header(rows: list[Row]) -> Row | None:
    for number, cells in rows[:10]:
        fields = set(map(_field, cells))
        if fields & {"name", "pattern"} and fields & {"label", "rule"}:
            return number, cells
    return None


def _table_rules(table: Table) -> Iterator[Rule]:
    if not (found := _header(table.sample)):
        raise table.error(
            table.sample[0][0] if table.sample else 1,
            "the rules have no header. Add one with `name` or `pattern`, `label`, and `rule`.",
        )
    top, header = found
    fields = _columns(header, table.at(top))
    for number, cells in table.rows:
        if number <= top or cells == header:
            continue
        row = {field: cells[n] for field, n in fields.items() if n < len(cells)}
        is_cut = table.separator == "," and _CUT_REPEAT.search(row.get("pattern", ""))
        if is_cut or (table.separator and filled_width(cells) > filled_width(header)):
            problem = f"more fields than headings. Quote the field that holds {table.separator!r}."
            raise table.error(number, problem)
        # Left out, such a column would turn every `never` into `always`.
        if "rule" not in row and "never" in (
            _RULES.get(cell.casefold()) for n, cell in enumerate(cells) if n not in fields.values()
        ):
            raise table.error(number, "`never` stands in another column. Head that column `rule`.")
        yield from _rules(
            row, table.at(number), file=table.path.name, sheet=table.sheet, line=number
        )


def _columns(header: list[str], place: str) -> dict[str, int]:
    """Beside `label`, a column such as `type` is not the label."""
    fields: dict[str, int] = {}
    for number in sorted(
        range(len(header)), key=lambda n: header[n].casefold() != _field(header[n])
    ):
        if field := _field(header[number]):
            fields.setdefault(field, number)
    if others := [cell for n, cell in enumerate(header) if cell and n not in fields.values()]:
        warn(f"{place}: columns left out: {', '.join(others)}.")
    return fields


def _record_fields(record: Any, place: str) -> Fields:
    """As in spaCy, `pattern` is a phrase or tokens, unless the record has a `rule` of ours."""
    if not isinstance(record, dict):
        raise RelookError(f"{place}: the rule is not an object. Give it a `name` and a `label`.")
    fields = {_field(key) or key: storable(cell_text(value)) for key, value in record.items()}
    for key in fields.keys() - _ALL_FIELDS:
        if _RULES.get(fields[key].casefold()) == "never":
            raise RelookError(f"{place}: `never` stands under {key!r}. Call that key `rule`.")
    pattern = record.get("pattern")
    if isinstance(pattern, list):
        return fields | {"pattern": "", "name": " ".join(_word(token, place) for token in pattern)}
    if pattern and not isinstance(pattern, str):
        raise RelookError(f"{place}: the pattern is no phrase or list of tokens. Make it one.")
    if not pattern or "rule" in fields or "name" in fields:
        return fields
    if "\\" in pattern:
        raise RelookError(
            f"{place}: as in spaCy, `pattern` is a phrase here. For a regular expression, call the "
            "key `regex`."
        )
    return fields | {"pattern": "", "name": fields["pattern"]}


def _word(token: Any, place: str) -> str:
    if isinstance(token, dict) and len(token) == 1:
        [(key, word)] = token.items()
        if key.upper() in _TOKEN_KEYS and isinstance(word, str):
            return storable(word)
    raise RelookError(
        f"{place}: the token pattern {cell_text(token)[:100]} is not read, only plain LOWER, TEXT "
        "and ORTH strings are. Write the rule as a regular expression, under the key `regex`."
    )


def _rules(fields: Fields, place: str, **origin: Any) -> Iterator[Rule]:
    """A row's rule, and one more for each alias of its name."""
    name, pattern, label = (fields.get(key) or None for key in ("name", "pattern", "label"))
    rule = _RULES.get(fields.get("rule", "").casefold())
    if rule is None:
        raise RelookError(f"{place}: the rule is {fields['rule']!r}. Write always or never.")
    if bool(name) == bool(pattern):
        has = "both a name and a pattern" if name else "no name or pattern"
        raise RelookError(f"{place}: the rule has {has}. Give it one of them.")
    if rule == "always" and not label:
        raise RelookError(f"{place}: the rule has no label. Add one, or make the rule `never`.")
    shared = {"label": label, "rule": rule, "id": entry_id(fields.get("id", "")), **origin}
    if pattern:
        try:
            regex.compile(pattern)
        except (regex.error, ValueError, RecursionError, OverflowError) as error:
            raise RelookError(
                f"{place}: `{pattern[:100]}` is not a regular expression ({error}). Correct it, or "
                "give plain text under `name`."
            ) from error
        yield Rule(pattern=pattern, **shared)
    aliases = [alias for _, alias in Column("", "alias", True).facts(fields.get("aliases", ""))]
    for one in filter(None, [name, *aliases]):
        if not one[0].isalnum() and not name_key(one):
            raise RelookError(f"{place}: the name {one!r} can match nothing. Use a pattern.")
        yield Rule(name=check_title(one, place), **shared)
