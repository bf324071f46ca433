"""What the columns of a knowledge table mean, from its header or from its shape."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from relook.errors import RelookError, warn
from relook.knowledge.tables import SEPARATORS, Row, filled_width, read_rows
from relook.lines import line_error
from relook.settings import KnowledgeFormat

# Where a header has two headings of one kind, the earlier one here wins.
_NAMES = ["subject", "实体", "name", "title", "entity", "名称", "itemlabel"]
_SUBJECTS = [*_NAMES, "entity1", "实体1", "head", "主语", "头实体", "s", "source"]
_PREDICATES = ["predicate", "属性", "relation", "property", "attribute", "关系", "谓语", "p"]
_OBJECTS = [
    "object",
    "值",
    "value",
    "entity2",
    "实体2",
    "tail",
    "target",
    "属性值",
    "宾语",
    "尾实体",
    "o",
]
_IDS = {"id", "item", "qid", "编号", ""}
_SYNONYMS = {
    **dict.fromkeys(["type", "label", "category", "tag", "类型", "标签"], "type"),
    **dict.fromkeys(["description", "text", "itemdescription", "描述"], "description"),
    **dict.fromkeys(["alias", "aliases", "别名"], "alias"),
}
_DATE = re.compile(r".{0,40}\b\d{4}[-./]\d\d?[-./]\d\d?")
_QUOTED = re.compile('"[^"]*"')

Sample = Sequence[tuple[int, str]]


@dataclass(frozen=True)
class Table:
    """Rows are triples, or else a title with a fact in each of the `facts` columns.

    Data starts after line `header`.
    """

    separator: str
    width: int
    title: int = 0
    triple: tuple[int, int] | None = None  # The predicate's column and the object's.
    facts: dict[int, str] = field(default_factory=dict)
    header: int = 0


def find_table(sample: Sample, kind: KnowledgeFormat, path: Path) -> Table:
    rows = {separator: _sample_rows(sample, separator, path) for separator in SEPARATORS}
    for separator, found in rows.items():
        for number, cells in found[:10]:
            if filled_width(cells) > 1 and (table := _from_header(number, cells, separator, path)):
                return table
            if filled_width(cells) > 2 and all(cells[:3]):
                break  # Data, so what follows is no header.
    widths = {
        mark: Counter(min(filled_width(cells), 3) for _, cells in rows[mark]) for mark in rows
    }
    best = max(SEPARATORS, key=lambda mark: widths[mark][3])
    if kind == "triples" or (kind == "auto" and 2 * widths[best][3] >= widths[best].total() > 0):
        return Table(best, 3, triple=(1, 2))
    return Table(_names_separator(sample), 2, facts={1: "type"}, header=_title_block(sample, path))


def _sample_rows(sample: Sample, separator: str, path: Path) -> list[Row]:
    rows: list[Row] = []
    with suppress(RelookError):  # The sample may end inside a field; real faults are met again.
        rows.extend(read_rows(sample, separator, path))
    return rows


def _from_header(number: int, cells: list[str], separator: str, path: Path) -> Table | None:
    headings = [cell.casefold() for cell in cells[: filled_width(cells)]]

    def column(known: list[str]) -> int | None:
        return next((headings.index(name) for name in known if name in headings), None)

    subject, predicate, value, name = map(column, (_SUBJECTS, _PREDICATES, _OBJECTS, _NAMES))
    if subject is not None and predicate is not None and value is not None:
        used = (subject, predicate, value)
        if others := [cell for n, cell in enumerate(cells) if cell and n not in used]:
            warn(f"{path}, line {number}: columns left out: {', '.join(others)}.")
        return Table(separator, len(headings), subject, (predicate, value), header=number)
    if subject == 0 and predicate is not None:
        raise line_error(path, number, "the header has no object column. Name one `object`.")
    # In `Ashvale,name,Ash` the word is a predicate, not a heading.
    if name == 0 or (name is not None and set(headings) <= {*_NAMES, *_IDS, *_SYNONYMS}):
        facts = {
            n: _SYNONYMS.get(heading, cells[n])
            for n, heading in enumerate(headings)
            if n != name and heading not in _IDS
        }
        return Table(separator, len(headings), name, facts=facts, header=number)
    return None


def _names_separator(sample: Sample) -> str:
    """A tab, or a mark that a third of the lines have. "Auburn, Maine" is one name."""
    lines = [_QUOTED.sub("", line).replace(", ", "") for _, line in sample if line.strip()]
    counts = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    return best if 3 * counts[best] >= len(lines) else "\t"


def _title_block(sample: Sample, path: Path) -> int:
    """The last line above a list of names: a lone heading, or a dated block and an empty line."""
    if sample[0][1].casefold().strip(' \t,;"') in _NAMES:
        return sample[0][0]
    for count, (number, line) in enumerate(sample[:6]):
        if not line.strip():
            if not any(_DATE.fullmatch(above.strip()) for _, above in sample[:count]):
                break
            warn(f"{path}: the dated lines above line {number} are read as a title, not as names.")
            return number
    return 0
