"""Tags in any of the usual schemes to ranges of tokens."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from relook.corpus.annotations import Mention, Record, Remarks
from relook.errors import RelookError

_TAG = re.compile(r"(O\|)*(O|[BIMESLU][-_]\S.*)", re.IGNORECASE | re.ASCII)
# A way to write tags, and how to rewrite it in the usual way.
_USUAL = _TAG, r"\g<0>"
_SUFFIXED = re.compile(r"(\S.*)[-_]([BIMESLU])"), r"\2-\1"
_UNTYPED = re.compile("[BIMESLU]"), r"\g<0>-ENTITY"
_BARE = re.compile(r"[^\W\d_][^\s=]*"), r"I-\g<0>"
_OUTSIDE_WORDS = {"o", "other", "others", "outside", "out", "none"}
_OUTSIDE_SIGNS = {"0", "_", "-"}
_SYNONYMS = {"M": "I", "L": "E", "U": "S"}  # BMES and BILOU
_STACKED = re.compile(r"[|+](?=O\||O$|[BIMESLU][-_])", re.IGNORECASE)
_SPAN_TAG = re.compile(r"([BIMESLU])[-_](\S.*)")
_SEVERAL_TAGS = re.compile(r"[\s|,\x02]([BI]-\w|O[\s|,\x02]O\b)")

# A tag in the usual spelling, or None for what is no tag.
Spelling = Callable[[str], str | None]


@lru_cache(maxsize=4096)
def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def shows_tag(text: str) -> bool:
    """Whether it is a tag at sight, in any spelling. A bare PER or a number is not."""
    return is_tag(text) or text.lower() in _OUTSIDE_WORDS or bool(_SUFFIXED[0].fullmatch(text))


def find_spelling(sample: Iterable[str], names: Sequence[str]) -> Spelling:
    """How a file writes its tags: B-PER, PER-B, only B, only PER, or numbers with `names`."""
    named = {str(number): name for number, name in enumerate(names)}
    counts = Counter(named.get(tag, tag) for tag in sample)
    # Beside O, OTHER is a label like any other. A rare dash is a part of speech.
    stand_ins = [
        tag
        for tag, count in counts.most_common()
        if tag.lower() in _OUTSIDE_WORDS or (tag in _OUTSIDE_SIGNS and 3 * count >= counts.total())
    ]
    outside = "o" if counts["O"] or counts["o"] or not stand_ins else stand_ins[0].lower()
    inside = Counter({tag: count for tag, count in counts.items() if tag.lower() != outside})

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(count for tag, count in inside.items() if test(tag)) >= inside.total()

    spellings = [_USUAL, _SUFFIXED, _UNTYPED, *([_BARE] if stand_ins or names else [])]
    pattern, template = next((s for s in spellings if mostly(s[0].fullmatch)), _USUAL)

    @lru_cache(maxsize=4096)
    def respell(written: str) -> str | None:
        tag = named.get(written, written)
        if tag.lower() == outside:
            return "O"
        match = pattern.fullmatch(tag)
        return tag if is_tag(tag) else match.expand(template) if match else None

    return respell


class TagReader:
    """Reads one file's tags. In every scheme, a tag that cannot continue an entity starts one."""

    def __init__(self) -> None:
        self._opened = 0
        self._unopened: list[str] = []

    def mentions(self, tags: Sequence[str], place: str) -> list[Mention]:
        found: list[Mention] = []
        still_open: list[int] = []
        for position, tag in enumerate(tags):
            were_open, still_open = still_open, []
            for prefix, label in _layers(tag):
                same = [n for n in were_open if found[n].label == label] if prefix in "IE" else []
                if same:
                    were_open.remove(same[0])
                    found[same[0]] = Mention(found[same[0]].start, position + 1, label)
                else:
                    found.append(Mention(position, position + 1, label))
                    if prefix in "BS":
                        self._opened += 1
                    else:
                        self._unopened.append(place)
                if prefix in "BI":
                    still_open.append(same[0] if same else len(found) - 1)
        return found

    def report(self, remarks: Remarks) -> None:
        """In IOB1 most entities open with I-, and rightly so. Elsewhere it is a slip."""
        if len(self._unopened) <= self._opened:
            for place in self._unopened:
                remarks.add(place, "an entity opens without a B- tag, and is read as a new one.")


@lru_cache(maxsize=4096)
def _layers(tag: str) -> list[tuple[str, str]]:
    """The prefix and label of each entity that a token is in: `I-ORG|B-LOC` has two."""
    layers = [layer for layer in _STACKED.split(tag) if layer not in ("O", "o")]
    return [(_SYNONYMS.get(layer[0].upper(), layer[0].upper()), layer[2:]) for layer in layers]


def merge_tagged_spans(records: list[Record], remarks: Remarks) -> list[Record]:
    """Spans labelled B-PER and I-PER become one PER. A label such as E-mail stays as it is."""
    places = {m.label: record.place for record in reversed(records) for m in record.mentions}
    for label in filter(_SEVERAL_TAGS.search, places):
        raise RelookError(
            f"{places[label]}: the label {label[:60]!r} holds several tags. Give each token one."
        )
    tags = {label: match for label in places if (match := _SPAN_TAG.fullmatch(label))}
    types = Counter(match[2] for match in tags.values())
    only_tags = places.keys() <= {*tags, "O"}
    proven = {
        name
        for prefix, name in (match.groups() for match in tags.values())
        if prefix in "BI" and (only_tags or name.isupper() or name in places or types[name] > 1)
    }
    if not proven:
        return records
    labels = {tag: match[2] for tag, match in tags.items() if only_tags or match[2] in proven}
    remarks.add(places[min(labels)], "spans labelled with tags such as B-PER are merged.")
    return [replace(record, mentions=_merged(record, labels)) for record in records]


def _merged(record: Record, labels: dict[str, str]) -> list[Mention]:
    """Each piece takes its entity's whole range, so relations hold. An O is left empty."""
    mentions = [m._replace(end=m.start) if m.label == "O" else m for m in record.mentions]
    by_label = defaultdict(list)
    for number, mention in sorted(enumerate(mentions), key=lambda pair: pair[1].start):
        if mention.label in labels:
            by_label[labels[mention.label]].append(number)
    for label, numbers in by_label.items():
        row: list[int] = []  # -1 stands for the words between two pieces.
        for number in numbers:
            if row and str(record.text)[mentions[row[-1]].end : mentions[number].start].strip():
                row.append(-1)
            row.append(number)
        for run in TagReader().mentions([mentions[n].label if n >= 0 else "O" for n in row], ""):
            pieces = row[run.start : run.end]
            start, end = mentions[pieces[0]].start, max(mentions[n].end for n in pieces)
            for number in pieces:
                mentions[number] = Mention(start, end, label, id=mentions[number].id)
    return mentions
