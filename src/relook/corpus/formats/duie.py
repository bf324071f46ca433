"""DuIE and CMeIE: triples that name their subjects and objects, without offsets."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

from pydantic import BaseModel, Field

from relook.corpus.annotations import Mention, Record, Remarks
from relook.document import Relation
from relook.json_lines import Placed, as_shape

_MAIN = "@value"
# Each name is searched for in the whole text.
_MAX_CHARACTERS = 10_000


class _Triple(BaseModel):
    predicate: str
    subject: str
    subject_type: str
    object: str | dict[str, str]
    object_type: str | dict[str, str]

    def links(self) -> Iterator[tuple[tuple[str, str], tuple[str, str], str]]:
        """An object may have further slots, such as the film in which a part was played."""
        names, types = (
            {_MAIN: slots} if isinstance(slots, str) else slots
            for slots in (self.object, self.object_type)
        )
        for slot, name in names.items():
            label = self.predicate if slot == _MAIN else f"{self.predicate}_{slot}"
            yield (
                (self.subject.strip(), self.subject_type),
                (name.strip(), types.get(slot, "")),
                label,
            )


class _Sentence(BaseModel):
    text: str = Field(max_length=_MAX_CHARACTERS)
    spo_list: list[_Triple]


def read_duie(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    for place, value in values:
        sentence = as_shape(_Sentence, value, place)
        links = [link for triple in sentence.spo_list for link in triple.links()]
        found = _find_names({end for link in links for end in link[:2]}, sentence.text)
        mentions = sorted({mention for places in found.values() for mention in places})
        relations = []
        for head, tail, label in links:
            pairs = [(a, b) for a in found[head] for b in _around(a, found[tail]) if a != b]
            if not pairs:
                remarks.add(place, "a triple whose names are not both in the text is left out.")
                continue
            if len(pairs) > 1:
                remarks.add(
                    place,
                    "a name occurs twice. Each mention is an entity, and the nearest are related.",
                )
            first, second = min(pairs, key=lambda pair: abs(pair[0].start - pair[1].start))
            relations.append(
                Relation(bisect_left(mentions, first), bisect_left(mentions, second), label)
            )
        yield Record(place, sentence.text, mentions, relations)


def _around(mention: Mention, others: list[Mention]) -> list[Mention]:
    """The nearest on each side. One more is taken, in case it is the mention itself."""
    at = bisect_left(others, mention.start, key=lambda other: other.start)
    return others[max(at - 2, 0) : at + 2]


def _find_names(names: set[tuple[str, str]], text: str) -> dict[tuple[str, str], list[Mention]]:
    """A name counts inside a longer name or a Latin word only if it occurs nowhere else."""
    found = {
        (name, label): [Mention(*m.span(), label) for m in re.finditer(re.escape(name), text)]
        if name
        else []
        for name, label in names
    }
    around = {(m.start, m.end) for places in found.values() for m in places}
    around |= {word.span() for word in re.finditer("[A-Za-z]{2,}|[0-9]{2,}", text)}
    ranges = sorted(around, key=lambda one: (one[0], -one[1]))
    furthest = accumulate((end for _, end in ranges), max, initial=0)
    outermost = {one for one, reached in zip(ranges, furthest, strict=False) if one[1] > reached}
    return {
        key: [m for m in places if m[:2] in outermost] or places for key, places in found.items()
    }
