"""Which row of a table is its header, if any. `Ashvale,type,town` is data, though it has `type`."""

import re
from collections.abc import Collection, Sequence

from relook.knowledge.readers import vocabulary
from relook.knowledge.readers.tables.cells import filled_width
from relook.sheets import Row

_MAX_ROWS_ABOVE = 10
_WORDY = re.compile(r"[^\W\d_][^\d]{0,39}")

Cells = list[str]


def find_header(rows: Sequence[Row], named: Collection[str] = ()) -> int | None:
    """The header's place among rows of two columns or more. `named` are the user's own headings."""
    counts = [sum(map(bool, cells)) for _, cells in rows]
    full = max(2, min(3, max(counts, default=0)))
    after_data = False
    for place, (number, cells) in enumerate(rows[:_MAX_ROWS_ABOVE]):
        if counts[place] < 2:
            continue
        row = cells[: filled_width(cells)]
        below = [other for _, other in rows[place + 1 :] if other != cells]
        if number == 0 or vocabulary.triple_columns(row):  # Parquet's headings are row 0.
            return place
        if not after_data and _has_named(row, below, named):
            return place
        is_first = not after_data and (counts[place] >= full or place == 0)
        if _is_plain_header(row, below) or (is_first and _is_likely_header(row, below)):
            return place
        after_data |= counts[place] >= full
    return None


def column(rows: Sequence[Cells], number: int) -> Cells:
    return [cells[number] for cells in rows if number < len(cells) and cells[number]]


def is_distinct(values: Cells) -> bool:
    return len(set(values)) >= 0.8 * len(values)


def may_be_header(row: Cells, below: Sequence[Cells]) -> bool:
    """Short words that are written alike, and that the columns under them do not repeat."""
    words = list(filter(None, row))
    cases = {word[0].isupper() for word in words if word[0].isascii()}
    scripts = {word[0].isascii() for word in words if not vocabulary.is_known(word)}
    is_alike = len(cases) < 2 and len(scripts) < 2
    return is_alike and all(map(_WORDY.fullmatch, words)) and not _recurs(row, below)


def _has_named(row: Cells, below: Sequence[Cells], named: Collection[str]) -> bool:
    """In another file, the user's heading may be a predicate."""
    found = [vocabulary.plain(cell) in named for cell in row]
    is_triple = found == [False, True, False] and _has_predicates(row, below)
    return any(found) and not is_triple and not _recurs(row, below)


def _is_plain_header(row: Cells, below: Sequence[Cells]) -> bool:
    """So plain that it is one even under other rows, such as a report's title and date."""
    roles = [found for found in map(vocabulary.role, row) if found]
    enough = len(roles) >= min(3, len(row)) or (len(row) > 3 and len(roles) > 1)
    return enough and "name" in roles and not _recurs(row, below)


def _is_likely_header(row: Cells, below: Sequence[Cells]) -> bool:
    name = vocabulary.name_column(row)
    known = [vocabulary.is_known(cell) for cell in row if cell]
    is_sure = name is not None and vocabulary.role(row[name]) == "name"
    if name is not None and vocabulary.plain(row[name]).endswith(" label"):
        return True
    if (is_sure and name == 0) or (name is not None and all(known) and len(known) > 1):
        return True
    if len(known) == 3 and not known[0] and _has_predicates(row, below):
        return may_be_header(row, below) and (_is_ragged(row, below) or _never_repeats(below))
    if is_sure:
        return not _recurs(row, below)
    if not may_be_header(row, below):
        return False
    if not below:
        return all(known) and row[-1][0].isupper()
    if _is_ragged(row, below):
        return True
    if len(known) == 2:
        return known[0] or (name is not None and known[1]) or any(map(vocabulary.role, row))
    is_capital = all(cell[0].isupper() for cell in row if cell)
    if len(known) == 3 and not is_capital and name is None:
        return (known[0] and sum(known) > 1) or _never_repeats(below)
    return (
        name is not None or known[0] or sum(known) > 1 or (len(row) == 3 and _never_repeats(below))
    )


def _recurs(row: Cells, below: Sequence[Cells]) -> bool:
    return any(cell in column(below, number) for number, cell in enumerate(row))


def _has_predicates(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the second of three columns reads like the predicates of triples."""
    middle = column(below, 1)
    if not middle or any(map(vocabulary.role, middle)):
        return True
    if not row[1].isascii():  # Chinese has no capitals, and `地名` or `中文名` is a usual fact.
        return not any(cell.endswith("名称") or cell in vocabulary.NAMES for cell in row)
    is_lower = all(cell[:1].islower() or not cell.isascii() for cell in [row[1], *middle])
    return is_lower and not row[0][:1].islower()


def _is_ragged(row: Cells, below: Sequence[Cells]) -> bool:
    """Lists side by side end at different rows. A name with no type is no sign of that."""
    if any(len(cells) < len(row) for cells in below):
        return False
    columns = [column(below, number) for number, cell in enumerate(row) if cell]
    unbroken = all(
        column(below[: len(column(below, number))], number) == column(below, number)
        for number in range(len(row))
    )
    shortest = min(map(len, columns if len(columns) > 2 else columns[:1]))
    return unbroken and 0 < shortest < len(below) and all(map(is_distinct, columns))


def _never_repeats(below: Sequence[Cells]) -> bool:
    """Ten triples would repeat a subject or a predicate."""
    subjects, predicates = column(below, 0), column(below, 1)
    return min(len(subjects), len(predicates)) >= 10 and all(
        len(set(values)) == len(values) for values in (subjects, predicates)
    )
