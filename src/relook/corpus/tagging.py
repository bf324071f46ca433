"""Tags in any of the usual schemes to ranges of tokens."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from relook.corpus.records import Mention, Remarks

_TAG = re.compile(r"O|[BIMESLU][-_]\S.*", re.IGNORECASE | re.ASCII)
# A way to write tags, and how to rewrite it in the usual way.
_USUAL = _TAG, r"\g<0>"
_SUFFIXED = re.compile(r"(\S.*)[-_]([BIMESLU])"), r"\2-\1"
_UNTYPED = re.compile("[BIMESLU]"), r"\g<0>-ENTITY"
_BARE = re.compile(r"[^\W\d_]\S*"), r"I-\g<0>"
_SYNONYMS = {"M": "I", "L": "E", "U": "S"}  # BMES and BILOU

# A tag in the usual spelling, or None for what is no tag.
Spelling = Callable[[str], str | None]


@lru_cache(maxsize=4096)
def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


def find_spelling(sample: Iterable[str], names: Sequence[str]) -> Spelling:
    """How a file writes its tags: B-PER, PER-B, only B, only PER, or numbers with `names`."""
    named = {str(number): name for number, name in enumerate(names)}
    counts = Counter(named.get(tag, tag) for tag in sample)
    has_outside = counts.pop("O", 0) + counts.pop("o", 0) > 0 or bool(names)

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(count for tag, count in counts.items() if test(tag)) >= counts.total()

    spellings = [_USUAL, _SUFFIXED, _UNTYPED, *([_BARE] if has_outside else [])]
    pattern, template = next((s for s in spellings if mostly(s[0].fullmatch)), _USUAL)

    @lru_cache(maxsize=4096)
    def respell(written: str) -> str | None:
        tag = named.get(written, written)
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
        open_label = None
        for position, tag in enumerate(tags):
            if tag in ("O", "o"):
                open_label = None
                continue
            prefix, label = _SYNONYMS.get(tag[0].upper(), tag[0].upper()), tag[2:]
            if prefix in "IE" and label == open_label:
                found[-1] = Mention(found[-1].start, position + 1, label)
            else:
                found.append(Mention(position, position + 1, label))
                if prefix in "BS":
                    self._opened += 1
                else:
                    self._unopened.append(place)
            open_label = label if prefix in "BI" else None
        return found

    def report(self, remarks: Remarks) -> None:
        """In IOB1 most entities open with I-, and rightly so. Elsewhere it is a slip."""
        if len(self._unopened) <= self._opened:
            for place in self._unopened:
                remarks.add(place, "an entity opens without a B- tag, and is read as a new one.")
