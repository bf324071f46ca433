"""Tags in any of the usual schemes to ranges of tokens."""

import re
from collections.abc import Sequence
from functools import lru_cache

from relook.corpus.records import Mention, Remarks

_TAG = re.compile(r"O|[BIMESLU][-_]\S.*", re.IGNORECASE | re.ASCII)
_SYNONYMS = {"M": "I", "L": "E", "U": "S"}  # BMES and BILOU


@lru_cache(maxsize=4096)
def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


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
