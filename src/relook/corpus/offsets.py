"""Offsets as annotation tools count them, to code points.

Browsers count an emoji as two UTF-16 units, and some tools count CRLF as one character.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence

from relook.corpus.records import Mention, Record, Remarks, check_ranges
from relook.errors import RelookError
from relook.settings import OffsetUnit

_WIDE = "[\U00010000-\U0010ffff]"
# What each way of counting measures differently from code points.
_MISCOUNTED: dict[OffsetUnit, re.Pattern[str]] = {
    "code-points": re.compile(r"\A(?!)"),
    "utf-16": re.compile(_WIDE),
    "crlf-once": re.compile("\r\n"),
    "utf-16-crlf-once": re.compile(f"{_WIDE}|\r\n"),
}


def settle_offsets(
    records: Sequence[Record], unit: OffsetUnit, remarks: Remarks, setting: str
) -> list[list[Mention]]:
    """Each record's mentions in code points.

    Quoted mentions prove their own record's unit. The other records share one: the first that
    fits them all.
    """
    units = list(_MISCOUNTED) if unit == "auto" else [unit]
    fits = [{u: m for u in units if (m := _recount(record, u)) is not None} for record in records]
    for record, fitting in zip(records, fits, strict=True):
        if not fitting:
            _refuse(record, units[0], setting)
    quoted = [any(m.quote is not None for m in record.mentions) for record in records]
    unquoted = [fitting for fitting, has_quotes in zip(fits, quoted, strict=True) if not has_quotes]
    shared = [u for u in units if all(u in fitting for fitting in unquoted)]
    settled = []
    for record, fitting, has_quotes in zip(records, fits, quoted, strict=True):
        possible = list(fitting) if has_quotes else shared or units[:1]
        if possible[0] not in fitting:
            _refuse(record, possible[0], setting)
        mentions = fitting[possible[0]]
        if unit == "auto" and mentions != record.mentions:
            remarks.add(record.place, f"offsets are repaired: the file counts in {possible[0]}.")
        if rivals := [other for other in possible if fitting[other] != mentions]:
            remarks.add(
                record.place,
                f"offsets after an emoji or CRLF are read as {possible[0]}, but {rivals[0]} fits "
                f"too. Look at the spans, and set {setting}.",
            )
        settled.append(mentions)
    return settled


def _recount(record: Record, unit: OffsetUnit) -> list[Mention] | None:
    """None if the unit cannot be right: a span leaves the text, or misses its quote."""
    text = str(record.text)
    moved = _moved(text, record.mentions, unit)
    return moved if moved is not None and all(_fits(text, m) for m in moved) else None


def _moved(text: str, mentions: list[Mention], unit: OffsetUnit) -> list[Mention] | None:
    """None if an offset would split an emoji."""
    after, shifts, halves = [0], [0], set()  # From offset after[n] on, add shifts[n].
    for match in _MISCOUNTED[unit].finditer(text) if mentions else ():
        shifts.append(shifts[-1] + (1 if match[0] == "\r\n" else -1))
        after.append(match.end() - shifts[-1])
        if match[0] != "\r\n":
            halves.add(after[-1] - 1)
    if any(m.start in halves or m.end in halves for m in mentions):
        return None

    def move(offset: int) -> int:
        return offset + shifts[max(bisect_right(after, offset) - 1, 0)]

    return [m._replace(start=move(m.start), end=move(m.end)) for m in mentions]


def _fits(text: str, mention: Mention) -> bool:
    if not 0 <= mention.start < mention.end <= len(text):
        return False
    if mention.quote is None:
        return True
    # Tools rewrite the whitespace in a quote; Label Studio spells a line break as \n.
    covered = text[mention.start : mention.end]
    return "".join(covered.replace("\\n", "").split()) == "".join(
        mention.quote.replace("\\n", "").split()
    )


def _refuse(record: Record, unit: OffsetUnit, setting: str) -> None:
    text = str(record.text)
    moved = _moved(text, record.mentions, unit)
    if moved is None:
        raise RelookError(f"{record.place}: a span cuts an emoji in half. Check {setting}.")
    check_ranges(moved, len(text), "characters", record.place)
    wrong = next(mention for mention in moved if not _fits(text, mention))
    raise RelookError(
        f"{record.place}: {wrong} covers {text[wrong.start : wrong.end][:60]!r}, but the file "
        f"quotes it as {str(wrong.quote)[:60]!r}. Correct the offsets, or restore the text."
    )
