"""A table's rows as entries, once its layout is known."""

import re
from collections.abc import Iterator

from relook.errors import RelookError, warn
from relook.knowledge.entries import MAX_TITLE_CHARACTERS, Entry, check_title
from relook.knowledge.readers.columns import entry_id
from relook.knowledge.readers.tables.cells import Table, filled_width
from relook.knowledge.readers.tables.header import Cells
from relook.knowledge.readers.tables.layout import NUMBER, TRIPLE, Layout

_LINK_MARKUP = re.compile("</?a>")  # CN-DBpedia
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")
_RULE, _NEVER = ("rule", "规则"), ("never", "从不", "禁止")
_TOTAL = re.compile(r"(?i)((grand |sub-? ?)?totals?|[合总小共]计)[:：]?")
_FIGURE = re.compile(r"\W?[\d.,]+\W?")
_MARKDOWN_RULE = re.compile(":?-{3,}:?")


def row_entries(table: Table, layout: Layout, setting: str) -> Iterator[Entry]:
    """`setting` is how the user names the format."""
    if layout.note:
        warn(f"{table.at(layout.header)}: {layout.note}")
    width = len(layout.columns)
    triple = [n for n in map(layout.find, TRIPLE) if n is not None]
    name, key = layout.find("name"), layout.find("id")
    needed = 1 + max(triple, default=0)
    header = next((cells for number, cells in table.sample if number == layout.header), None)
    rule = next((n for n, c in enumerate(layout.columns) if c.heading.lower() in _RULE), None)
    total = skipped = first_skipped = 0
    for number, cells in table.rows:
        if number <= layout.header or cells == header:  # Joined files repeat their header.
            continue
        if len(cells) < needed or (len(cells) > width and filled_width(cells) > width):
            separated = f", separated by {table.separator!r}" * bool(table.separator)
            raise table.error(
                number,
                f"{filled_width(cells)} fields where {width} are expected{separated}. Correct the "
                f"row, name the columns in a header, or set {setting}.",
            )
        cells = cells + [""] * (width - len(cells))
        if rule is not None and cells[rule].lower() in _NEVER:
            problem = "this is a rule, and would be read as a name. Give the file with --rules."
            raise table.error(number, problem)
        if triple:
            entries = _triple(*(cells[n] for n in triple))
        elif name is None:
            entries = _listed(cells, layout)
        elif total == 0 and table.separator == "|" and _MARKDOWN_RULE.fullmatch(cells[name]):
            continue
        elif header and _is_total(cells, key):
            warn(f"{table.at(number)}: left out as a total. If it is a name, give it a type.")
            continue
        else:
            entries = _named(cells, layout, name, key)
        total += 1
        if not entries:
            skipped, first_skipped = skipped + 1, first_skipped or number
        for entry in entries:
            if len(entry.title) > MAX_TITLE_CHARACTERS:
                check_title(entry.title, table.at(number))
            if entry.id and _ROUNDED.fullmatch(entry.id):
                problem = f"a spreadsheet has rounded the id to {entry.id}. Export ids as text."
                raise table.error(number, problem)
            yield entry
    if skipped == total and (total or not table.sheet):
        lacking = "all its fields. Add facts" if triple else "a name. Add names"
        raise RelookError(f"{table.place}: no row has {lacking}, or leave it out.")
    if skipped:
        warn(f"{table.at(first_skipped)}: left out for an empty field ({skipped} in all).")


def _is_total(cells: Cells, key: int | None) -> bool:
    """Such a word, and then only figures. The company Total has a type, an id or no figure."""
    if not _TOTAL.fullmatch(next(filter(None, cells))):
        return False
    _, *others = (number for number, cell in enumerate(cells) if cell)
    return bool(others) and all(n != key and _FIGURE.fullmatch(cells[n]) for n in others)


def _triple(subject: str, predicate: str, value: str) -> list[Entry]:
    value = _LINK_MARKUP.sub("", value)
    return [Entry(subject, [(predicate, value)])] if subject and predicate and value else []


def _listed(cells: Cells, layout: Layout) -> list[Entry]:
    pairs = zip(layout.columns, cells, strict=False)
    return [Entry(cell, [("type", c.heading)]) for c, cell in pairs if cell and c.role == "list"]


def _named(cells: Cells, layout: Layout, name: int, key: int | None) -> list[Entry]:
    facts = [
        fact
        for column, cell in zip(layout.columns, cells, strict=False)
        # With no header, a number beside a name is its frequency.
        if cell and (column.heading or column.role != "type" or not NUMBER.fullmatch(cell))
        for fact in column.facts(cell)
    ]
    entry = Entry(cells[name], facts, None if key is None else entry_id(cells[key]))
    return [entry] if entry.title else []
