"""What the columns of a knowledge table mean, from its header or from its shape."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from relook.knowledge.readers import vocabulary
from relook.knowledge.readers.columns import Column, chosen, chosen_roles, find_columns, find_name
from relook.knowledge.readers.tables.cells import Table, filled_width
from relook.knowledge.readers.tables.header import (
    Cells,
    column,
    find_header,
    is_distinct,
    may_be_header,
)
from relook.settings import KnowledgeSettings

TRIPLE = ("subject", "predicate", "object")
NUMBER = re.compile(r"[\d.]+\W?")
_ID = re.compile(r"\d+|[QP]\d+|[A-Za-z]{1,8}[-_:]?[A-Z]?\d{3,}|<?https?://\S+|/m/\w+")
_SENTENCE = re.compile(r"(\S+\s+){5,}\S+[.?]|(\S+\s+){15,}\S+|.{10,}[。？]", re.DOTALL)
_ADD_HEADER = "Add a header with `name` over the names, or set knowledge.columns.name."


@dataclass(frozen=True)
class Layout:
    """The data starts after row `header`. `note` tells the user of a guess or a loss."""

    columns: list[Column]
    header: int = -1
    note: str = ""

    def find(self, role: str) -> int | None:
        return next((n for n, column in enumerate(self.columns) if column.role == role), None)


def own_headings(settings: KnowledgeSettings) -> set[str]:
    return {vocabulary.plain(key) for key, _ in chosen(settings.columns) if isinstance(key, str)}


def is_prose(names: Sequence[str]) -> bool:
    return 2 * sum(bool(_SENTENCE.fullmatch(name[:1000])) for name in names) > len(names)


def find_layout(table: Table, settings: KnowledgeSettings, setting: str) -> Layout:
    """`setting` is how the user names the format."""
    place = find_header(table.sample, own_headings(settings))
    if place is None:
        place = _lone_heading(table, settings)
        is_wide = table.sample and filled_width(table.sample[0][1]) > 2
        if place is None and is_wide and settings.format == "names":
            place = 0  # Names with no header have two columns at most.
    elif settings.format == "triples" and not _names_a_subject(table.sample[place][1]):
        place = None
    if place is None:
        return _from_shape(table, settings, setting)
    number, cells = table.sample[place]
    header = cells if table.sheet else cells[: filled_width(cells)]
    below = [row for _, row in table.sample[place + 1 :] if row != cells]
    given = chosen_roles(header, settings.columns)
    if triple := vocabulary.triple_columns(header):
        roles = given | dict(zip(triple, TRIPLE, strict=True))
        columns = [Column(cell, roles.get(n, "left out")) for n, cell in enumerate(header)]
        others = [c.heading for c in columns if c.heading and c.role not in (*TRIPLE, "ignored")]
        return Layout(columns, number, f"columns left out: {', '.join(others)}." * bool(others))
    is_cut = vocabulary.first_of(vocabulary.SUBJECTS, header) == 0 and filled_width(header) < 4
    if is_cut and not given and vocabulary.first_of(vocabulary.PREDICATES, header) is not None:
        raise table.error(number, "the header has no object column. Name one `object`.")

    name, note = find_name(header, given), ""
    if "name" not in given.values() and _holds_lists(header, below, given):
        roles = {n: "list" for n, cell in enumerate(header) if cell} | given
        columns = [Column(cell, roles.get(n, "no heading")) for n, cell in enumerate(header)]
    else:
        if name is None:
            name = _first_names(table, number, header, below, given)
            note = f"the names are taken from `{header[name]}`. If not, set knowledge.columns.name."
        if name not in given and vocabulary.role(header[name]) != "name":
            _refuse_prose(table, number, column(below, name))
        columns = find_columns(header, name, given, below)
    # A first column with no heading is pandas' row numbers.
    lost = [
        n + 1 for n, c in enumerate(columns) if n and c.role == "no heading" and column(below, n)
    ]
    if lost:
        note = f"{note} column {lost[0]} has no heading, and is left out.".strip()
    return Layout(columns, number, note)


def _names_a_subject(row: Cells) -> bool:
    return vocabulary.first_of(vocabulary.SUBJECTS, row) is not None


def _lone_heading(table: Table, settings: KnowledgeSettings) -> int | None:
    """The place of a heading over a single column. In plain text, `Restaurant` may be a name."""
    if any(sum(map(bool, cells)) > 1 for _, cells in table.sample[:1]):
        return None
    for place, (number, cells) in enumerate(table.sample[:3]):
        heading = cells[filled_width(cells) - 1]
        is_sheet = not table.separator or ".csv" in table.path.suffixes
        if place and not is_sheet:
            break
        if number == 0 or vocabulary.plain(heading) in own_headings(settings):
            return place
        if vocabulary.role(heading) == "name" or (
            is_sheet and not place and vocabulary.is_known(heading)
        ):
            return place
    return None


def _holds_lists(header: Cells, below: Sequence[Cells], given: dict[int, str]) -> bool:
    """One column a list, as in `Cuisine,Dish,Chain`, and not a name followed by its facts."""
    used = [n for n, heading in enumerate(header) if heading and given.get(n) != "ignored"]
    if not used or any(n in given for n in used):
        return False
    kept = [header[n] for n in used]
    if vocabulary.first_of([*vocabulary.NAMES, *vocabulary.LAST_NAMES], kept) is not None:
        return False
    if any(vocabulary.role(heading) not in (None, "name") for heading in kept):
        return False
    lists = [column(below, n) for n in used]
    if any(is_prose(names) or any(map(NUMBER.fullmatch, names[:1])) for names in lists):
        return False
    name = vocabulary.name_column(kept)
    is_ragged = len(lists[0]) < max(map(len, lists))  # A table of facts has a name in every row.
    is_named = (
        name is not None and not vocabulary.is_kind(kept[name]) and not (is_ragged and not name)
    )
    if is_named and not (len(kept) > 1 and all(map(vocabulary.role, kept))):
        return False
    return all(map(is_distinct, lists)) and not all(map(_ID.fullmatch, lists[0]))


def _first_names(
    table: Table, number: int, header: Cells, below: Sequence[Cells], given: dict[int, str]
) -> int:
    """The first column whose heading has no other meaning, if it holds a name for each row."""
    for place, heading in enumerate(header):
        values = column(below, place)
        if heading and place not in given and not vocabulary.role(heading):
            if all(map(_ID.fullmatch, values)):
                continue
            if is_distinct(values) and len(values) >= 0.9 * len(below):
                return place
            break
    raise table.error(
        number,
        f"no heading says which column holds the names ({', '.join(filter(None, header))}). "
        "Call it `name`, or set knowledge.columns.name. If each column is a list, put the others "
        "in knowledge.columns.ignore.",
    )


def _from_shape(table: Table, settings: KnowledgeSettings, setting: str) -> Layout:
    rows = [cells for _, cells in table.sample]
    blank = [""] * max(map(len, rows), default=0)
    used = [n for n in range(len(blank)) if column(rows, n)]
    if given := chosen_roles(blank, settings.columns):
        name = find_name(blank, given)
        name = next((n for n in used if n not in given), 0) if name is None else name
        return Layout(find_columns(blank, name, given, rows))
    margin = used[0] if used and not table.separator else 0  # A sheet need not start in column A.
    layout = _unheaded(table, [cells[margin:] for cells in rows], settings, setting)
    return Layout([Column("", "no heading")] * margin + layout.columns)


def _unheaded(table: Table, rows: list[Cells], settings: KnowledgeSettings, setting: str) -> Layout:
    number = table.sample[0][0] if rows else 1
    widths = Counter(map(filled_width, rows))
    triples = Layout([Column("", role) for role in TRIPLE])
    if settings.format == "triples":
        return triples
    if 2 * sum(count for width, count in widths.items() if width > 3) > len(rows):
        raise table.error(number, f"{max(widths)} columns and no header. {_ADD_HEADER}")
    first, second = column(rows, 0), column(rows, 1)
    if rows and [*map(vocabulary.plain, rows[0])] in (["source", "target"], ["head", "tail"]):
        raise table.error(number, "the header has no predicate column. Name one `predicate`.")
    is_wide = 2 * (len(rows) - widths[1] - widths[2]) >= len(rows) > 0
    if settings.format == "auto":
        if len(second) > 1 and all(map(_ID.fullmatch, first)) and _are_names(second):
            raise table.error(number, f"the first column holds ids, not names. {_ADD_HEADER}")
        _refuse_prose(table, number, first)
    if is_wide and all(map(NUMBER.fullmatch, second)):  # jieba's dictionary, with tabs.
        return Layout([Column("", "name"), Column("", "frequency"), Column("", "type")])
    if not is_wide or settings.format == "names":
        return Layout([Column("", "name"), Column("", "type")])
    is_capital = len(rows) > 2 and all(cell[:1].isupper() for cell in rows[0][:3])
    if is_capital and may_be_header(rows[0], rows[1:]) and is_distinct(first):
        is_odd = len(set(second)) == len(second) or is_distinct(column(rows, 2))
        if is_odd and not any(map(vocabulary.role, second)) and len(set(first)) == len(first):
            raise table.error(
                number,
                f"this may be a header or a triple. Set {setting} to triples, or to names if each "
                "column is a list, or head the names `name`.",
            )
    return triples


def _are_names(values: Cells) -> bool:
    """Types and predicates repeat."""
    is_plain = not any(map(vocabulary.role, values)) and not all(map(NUMBER.fullmatch, values))
    return is_plain and len(set(values)) == len(values)


def _refuse_prose(table: Table, number: int, names: Cells) -> None:
    if is_prose(names):
        raise table.error(number, f"the rows hold sentences, not names. {_ADD_HEADER}")
