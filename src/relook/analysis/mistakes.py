"""What became of each mistake, counted as a person would.

A gold entity that was not found is one mistake, whatever stands in its place. A prediction where
nothing was missed is another. Strict scores count a wrong label or boundary twice.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from relook.document import Document
from relook.metrics import Item, entity_items, relation_items


class Mistake(NamedTuple):
    start: int
    end: int
    outcome: Literal["fixed", "broken", "still wrong"]
    about: Literal["entities", "relations"]


def mistakes(gold: Document, first: Document, final: Document) -> list[Mistake]:
    """Those of either guess, in the text's order."""
    wanted, before, after = map(_items, (gold, first, final))
    found = []
    for group in _overlapping((wanted ^ before) | (wanted ^ after)):
        guesses = [group & before, group & after]
        wrong_before, wrong_after = (guess - wanted for guess in guesses)
        counted_before, counted_after = (_unexplained(group & wanted, guess) for guess in guesses)
        states = {item: (item not in before, item not in after) for item in group & wanted}
        for item in counted_before | {i for i in counted_after if not _clashes(i, counted_before)}:
            states[item] = (_clashes(item, wrong_before), _clashes(item, wrong_after))
        found += [_mistake(item, *state) for item, state in states.items()]
    return sorted(found)


def _mistake(item: Item, was_wrong: bool, is_wrong: bool) -> Mistake:
    return Mistake(
        *_extent(item),
        outcome="broken" if not was_wrong else "still wrong" if is_wrong else "fixed",
        about="entities" if len(item) == 2 else "relations",
    )


def _items(document: Document) -> set[Item]:
    """Each entity and relation, as its label and then the entities that it is made of."""
    return {(entity[0], entity) for entity in entity_items(document)} | relation_items(document)


def _unexplained(wanted: set[Item], guess: set[Item]) -> set[Item]:
    """The wrong predictions that do not stand in the place of something missed."""
    missed = wanted - guess
    return {item for item in guess - wanted if not _clashes(item, missed)}


def _clashes(item: Item, others: Iterable[Item]) -> bool:
    """Entities that overlap, or relations whose heads overlap and whose tails do."""
    return any(
        all(a[1] < b[2] and b[1] < a[2] for a, b in zip(item[1:], other[1:], strict=True))
        for other in others
        if len(other) == len(item)
    )


def _overlapping(items: set[Item]) -> Iterator[set[Item]]:
    """Groups that no clash leads out of, so that a long text is not compared all with all."""
    group: set[Item] = set()
    reach = 0
    for item in sorted(items, key=_extent):
        start, end = _extent(item)
        if start >= reach:
            yield group
            group = set()
        group.add(item)
        reach = max(reach, end)
    yield group


def _extent(item: Item) -> tuple[int, int]:
    return min(entity[1] for entity in item[1:]), max(entity[2] for entity in item[1:])
