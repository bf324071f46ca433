"""Where the lists and the model disagree, name by name, so that a user can edit the lists."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from relook.analysis.cases import Case
from relook.document import Document, Entity, overlap_search
from relook.knowledge.names.keys import name_key
from relook.metrics import entity_items, same_id

_LIKELY = 0.5
_ROWS = 50


class _Mention(NamedTuple):
    """`ours` and `theirs` are two labels or ids. The flags say who has the first of them."""

    text: str
    ours: str | None
    theirs: str | None = None
    is_gold: bool = False
    is_found: bool = False


def disagreements(cases: Sequence[Case], *, lists_only: bool) -> dict[str, Any]:
    """A model of lists alone agrees with them, so there the gold labels take its place."""
    refused = (
        _refused(case.final.entities, case.gold, case.gold)
        if lists_only
        else _refused([e for e in case.names if (e.score or 0) > _LIKELY], case.final, case.gold)
        for case in cases
    )
    return {
        "refused": _ranked(chain.from_iterable(refused)),
        "unlisted": _ranked(chain.from_iterable(map(_unlisted, cases))),
    }


def ids(cases: Sequence[Case]) -> dict[str, Any]:
    """How many entities got an id and, if the labels have ids, the wrong and the missing ones."""
    has_gold = any(entity.id for case in cases for entity in case.gold.entities)
    wrong = (one for case in cases for one in _wrong_ids(case.gold, case.final))
    return {
        "linked": sum(e.id is not None for case in cases for e in case.final.entities),
        "wrong_ids": _ranked(wrong if has_gold else ()),
    }


def _refused(names: Iterable[Entity], other: Document, gold: Document) -> Iterator[_Mention]:
    """A name that is only part of a longer entity is no cause to edit a list."""
    near, wanted = overlap_search(other.entities), entity_items(gold)
    for name in names:
        start, end = name.start, name.end
        around = [e for e in near(start, end) if e.start <= start and end <= e.end]
        same = [e.label for e in around if (e.start, e.end) == (start, end)]
        if name.label not in same and (same or not around):
            is_gold = (name.label, start, end) in wanted
            yield _Mention(name.text, name.label, next(iter(same), None), is_gold)


def _unlisted(case: Case) -> Iterator[_Mention]:
    gold, found = entity_items(case.gold), entity_items(case.final)
    listed = {(name.start, name.end) for name in case.names}
    for item in sorted(gold | found):
        label, start, end = item
        if (start, end) not in listed:
            yield _Mention(case.gold.text[start:end], label, None, item in gold, item in found)


def _wrong_ids(gold: Document, final: Document) -> Iterator[_Mention]:
    wanted = {(e.label, e.start, e.end): e.id for e in gold.entities}
    for entity in final.entities:
        right = wanted.get((entity.label, entity.start, entity.end), entity.id)
        if right != entity.id and not same_id(right, entity.id):
            yield _Mention(entity.text, entity.id, right)


def _ranked(mentions: Iterable[_Mention]) -> dict[str, Any]:
    """The most frequent first, each in its usual spelling, and how many more there are."""
    groups = defaultdict(list)
    for one in mentions:
        groups[name_key(one.text), one.ours, one.theirs].append(one)
    rows = [
        {
            "name": Counter(one.text for one in group).most_common(1)[0][0],
            "ours": group[0].ours,
            "theirs": group[0].theirs,
            "count": len(group),
            "in_gold": sum(one.is_gold for one in group),
            "found": sum(one.is_found for one in group),
        }
        for group in sorted(groups.values(), key=len, reverse=True)[:_ROWS]
    ]
    return {"rows": rows, "more": len(groups) - len(rows)}
