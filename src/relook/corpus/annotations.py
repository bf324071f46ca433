"""What every reader yields, and the canonical document that it becomes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from relook.chunks import size_problem
from relook.document import Document, Entity, Relation
from relook.errors import RelookError, warn

_RESTORE = "Correct the offsets, or restore the text"


class Mention(NamedTuple):
    """A span as its file gives it. `quote` is the text that the file says it covers.

    `id` is that of an entry in a knowledge base.
    """

    start: int
    end: int
    label: str
    quote: str | None = None
    id: str | None = None

    def __str__(self) -> str:
        return f"span {self.start}-{self.end} ({self.label})"


@dataclass(frozen=True)
class Record:
    """A labelled text. Offsets count tokens if `text` is a list, else characters of some kind."""

    place: str
    text: str | list[str]
    mentions: list[Mention]
    relations: list[Relation] = field(default_factory=list)
    unchanged: bool = False  # Its labels are the guess that `review` filled in.


class Remarks:
    """What a reader repaired or left out: one warning of each kind, with its first place."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._first_places: dict[str, str] = {}

    def add(self, place: str, remark: str) -> None:
        self._counts[remark] += 1
        self._first_places.setdefault(remark, place)

    def show(self) -> None:
        for remark, count in self._counts.items():
            others = f" (and {count - 1:,} more)" if count > 1 else ""
            warn(f"{self._first_places[remark]}{others}: {remark}")


def link_by_id(
    links: Iterable[tuple[Any, Any, Any, str]], numbers: Mapping[Any, int], place: str
) -> list[Relation]:
    """Relations from (own id, head id, tail id, label), given each entity id's position."""
    relations = []
    for name, head, tail, label in links:
        for end in (head, tail):
            if end not in numbers:
                raise RelookError(
                    f"{place}: relation {name} points to entity id {end}, which is not among this "
                    "record's entities. Remove the relation, or restore the entity."
                )
        relations.append(Relation(numbers[head], numbers[tail], label))
    return relations


def check_ranges(mentions: Sequence[Mention], size: int, counted: str, place: str) -> None:
    for mention in mentions:
        if mention.end > size:
            problem = f"ends past the text, which has {size} {counted}"
        elif not 0 <= mention.start < mention.end:
            problem = "must start at 0 or later, and end after its start"
        else:
            continue
        raise RelookError(f"{place}: {mention} {problem}. Correct its offsets.")


def fits_quote(text: str, mention: Mention) -> bool:
    """Tools rewrite the whitespace in a quote; Label Studio spells a line break as \\n."""
    if mention.quote is None:
        return True
    covered, quote = text[mention.start : mention.end], mention.quote
    return "".join(covered.replace("\\n", "").split()) == "".join(quote.replace("\\n", "").split())


def check_quotes(text: str, mentions: Sequence[Mention], place: str) -> None:
    for mention in mentions:
        if not fits_quote(text, mention):
            is_short = fits_quote(text, mention._replace(end=mention.end + 1))
            remedy = "The end seems inclusive: add 1 to each end" if is_short else _RESTORE
            raise RelookError(
                f"{place}: {mention} covers {text[mention.start : mention.end][:60]!r}, but the "
                f"file quotes it as {str(mention.quote)[:60]!r}. {remedy}."
            )


def to_document(record: Record, remarks: Remarks) -> Document:
    """Entities trimmed of edge whitespace, sorted and unique; relations renumbered to match."""
    text = str(record.text)
    if problem := size_problem(text):
        raise RelookError(f"{record.place}: {problem}")
    trimmed = []
    ids: dict[Entity, str] = {}
    for start, end, label, _, entry in record.mentions:
        covered = text[start:end]
        name = covered.strip()
        if not label.strip():
            raise RelookError(f"{record.place}: span {start}-{end} has no label. Give it one.")
        if covered and not name:
            remarks.add(record.place, "a span of only whitespace is left out.")
        elif name != covered:
            remarks.add(record.place, "whitespace at the edge of a span is trimmed.")
        start += len(covered) - len(covered.lstrip())
        trimmed.append(Entity(start, start + len(name), label.strip(), name))
        if entry and ids.setdefault(trimmed[-1], entry) != entry:
            remarks.add(record.place, "a span comes again with another id. The first is kept.")
    entities = sorted({entity for entity in trimmed if entity.text})
    numbers = {entity: number for number, entity in enumerate(entities)}
    relations = {
        Relation(numbers[trimmed[link.head]], numbers[trimmed[link.tail]], link.label)
        for link in record.relations
        if trimmed[link.head].text and trimmed[link.tail].text
    }
    if len(relations) < len(record.relations):
        remarks.add(record.place, "a relation that repeats another, or has no span, is left out.")
    linked = [replace(entity, id=ids[entity]) if entity in ids else entity for entity in entities]
    return Document(text, linked, sorted(relations))
