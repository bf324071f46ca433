"""Tags in any of the usual schemes to ranges of tokens."""

import re
from collections.abc import Sequence
from typing import NamedTuple

TAG = re.compile(r"O|[BIMESLU][-_]\S.*", re.IGNORECASE)
_SYNONYMS = {"M": "I", "L": "E", "U": "S"}  # BMES and BILOU


class Chunk(NamedTuple):
    """Tokens `start:end`. `opened` is false when the first tag was an inside or an end tag."""

    start: int
    end: int
    label: str
    opened: bool


def find_chunks(tags: Sequence[str]) -> list[Chunk]:
    """One rule serves every scheme: a tag that cannot continue an entity starts a new one."""
    chunks: list[Chunk] = []
    open_label = None
    for position, tag in enumerate(tags):
        prefix, label = _SYNONYMS.get(tag[0].upper(), tag[0].upper()), tag[2:]
        if prefix in "IE" and label == open_label:
            chunks[-1] = chunks[-1]._replace(end=position + 1)
        elif prefix != "O":
            chunks.append(Chunk(position, position + 1, label, opened=prefix in "BS"))
        open_label = label if prefix in "BI" else None
    return chunks
