"""An entity's `id` is that of an entry in the knowledge, or only a tool's running number."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from relook.corpus.annotations import Record, Remarks
from relook.sheets import cell_text


def as_id(value: Any) -> str | None:
    """-1 stands for no entry. Beside a missing id, pandas writes 7157 as 7157.0."""
    return None if value == -1 else cell_text(value) or None


def with_ids(records: list[Record], ids: list[list[Any]], remarks: Remarks) -> list[Record]:
    """`ids` has what the file gives for each mention of each record."""
    numbered = {
        n: spans for n, record in enumerate(records) if (spans := _numbered(record, ids[n]))
    }
    if numbered and _only_count(list(numbered.values())):
        remarks.add(
            records[min(numbered)].place,
            "the entities' ids seem to be running numbers, and are left out. If they are your "
            "knowledge's ids, write them as strings or under kb_id.",
        )
        ids = [[one if isinstance(one, str) else None for one in given] for given in ids]
    return [_linked(record, given) for record, given in zip(records, ids, strict=True)]


def _linked(record: Record, ids: list[Any]) -> Record:
    pairs = zip(record.mentions, ids, strict=True)
    return replace(record, mentions=[m._replace(id=m.id or as_id(one)) for m, one in pairs])


def _numbered(record: Record, ids: list[Any]) -> list[tuple[float, str]]:
    return [
        (number, str(record.text[mention.start : mention.end]))
        for mention, number in zip(record.mentions, ids, strict=True)
        if isinstance(number, int | float) and number >= 0
    ]


def _only_count(texts: Sequence[list[tuple[float, str]]]) -> bool:
    """Tools number the spans of each text, or of all. An entry's id comes back with its name."""
    ids, names = zip(*(span for spans in texts for span in spans), strict=True)
    restarts = sum(min(spans)[0] <= 1 and len(dict(spans)) == len(spans) for spans in texts)
    is_dense = 0 < max(ids) - min(ids) < 2 * len(ids)
    runs_on = len(set(ids)) == len(ids) and (is_dense or len(set(names)) < len(names))
    return runs_on or restarts > 0.8 * len(texts)
