"""Where a document's highlights and arcs go. The templates draw them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from relook.document import Document, Entity, Relation

_LONGEST_CAPTION = 28
_LETTER_WIDTH, _GAP, _LEVEL_HEIGHT = 8, 28, 22


class Step(NamedTuple):
    """An entity that crosses another is paused where the other ends, and opened again."""

    action: Literal["open", "text", "pause", "close"]
    subject: Entity | str


class Box(NamedTuple):
    entity: Entity
    caption: str
    left: int
    width: int


class Arc(NamedTuple):
    relation: Relation
    source: int
    target: int
    top: int


class Diagram(NamedTuple):
    """In pixels. The boxes stand in a row at `floor`, and the arcs rise from them."""

    boxes: list[Box]
    arcs: list[Arc]
    width: int
    floor: int


def highlights(document: Document) -> Iterator[Step]:
    """The text, with its entities opened and closed so that they nest."""
    starting, ends = defaultdict(list), {entity.end for entity in document.entities}
    for entity in document.entities:
        starting[entity.start].append(entity)
    inside: list[Entity] = []
    written = 0
    for cut in sorted({*starting, *ends, len(document.text)}):
        yield Step("text", document.text[written:cut])
        written, opening = cut, starting[cut]
        while any(entity.end == cut for entity in inside):
            entity = inside.pop()
            yield Step("close" if entity.end == cut else "pause", entity)
            opening += [] if entity.end == cut else [entity]
        for entity in sorted(opening, key=lambda entity: -entity.end):
            inside.append(entity)
            yield Step("open", entity)


def diagram(document: Document) -> Diagram:
    """The related entities in their order. An arc passes over those that are shorter."""
    related = sorted({end for link in document.relations for end in (link.head, link.tail)})
    place = {number: index for index, number in enumerate(related)}
    narrowest = max(_width(link.label) for link in document.relations)
    boxes, left = [], _GAP
    for entity in (document.entities[number] for number in related):
        words = " ".join(entity.text.split())
        caption = words if len(words) <= _LONGEST_CAPTION else f"{words[:_LONGEST_CAPTION]}…"
        boxes.append(
            Box(entity, caption, left, max(_width(caption), _width(entity.label), narrowest))
        )
        left += boxes[-1].width + _GAP
    heights, levels = [0] * len(boxes), []
    for link in sorted(document.relations, key=lambda r: abs(place[r.head] - place[r.tail])):
        first, last = sorted((place[link.head], place[link.tail]))
        gaps = slice(first, max(last, first + 1))
        level = max(heights[gaps]) + 1
        heights[gaps] = [level] * (gaps.stop - first)
        levels.append((link, level))
    floor = max(heights) * _LEVEL_HEIGHT + 16
    arcs = []
    for link, level in levels:
        head, tail = boxes[place[link.head]], boxes[place[link.tail]]
        # Lower arcs stand nearer to each other's box, so that they do not cross higher ones.
        inset = (1 if head.left < tail.left else -1) * max(20 - 5 * level, 0)
        source, target = head.left + head.width // 2 + inset, tail.left + tail.width // 2 - inset
        arcs.append(Arc(link, source, target, floor - level * _LEVEL_HEIGHT))
    return Diagram(boxes, arcs, left, floor)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return (len(text) + wide + 2) * _LETTER_WIDTH
