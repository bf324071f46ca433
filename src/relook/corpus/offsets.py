"""Offsets in tokens, or as annotation tools count them, to code points.

Browsers count an emoji as two UTF-16 units, some tools count CRLF as one character, and doccano
can count graphemes: what a reader sees as one character.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain

import regex

from relook.corpus.annotations import (
    Mention,
    Record,
    check_quotes,
    check_ranges,
    fits_quote,
)
from relook.corpus.source import Source
from relook.errors import RelookError
from relook.settings import CorpusFormat, OffsetUnit
from relook.tokenization import is_unspaced

_WIDE = "[\U00010000-\U0010ffff]"
# What each way of counting may measure differently from code points.
_MISCOUNTED: dict[OffsetUnit, regex.Pattern[str]] = {
    "code-points": regex.compile(r"\A(?!)"),
    "utf-16": regex.compile(_WIDE),
    "crlf-once": regex.compile("\r\n"),
    "utf-16-crlf-once": regex.compile(f"{_WIDE}|\r\n"),
    "graphemes": regex.compile(r"\X"),
}
_FROM_BROWSERS: list[OffsetUnit] = ["code-points", "utf-16", "crlf-once", "utf-16-crlf-once"]
# How a format may count, the usual way first. The others count only code points.
_COUNTINGS: dict[CorpusFormat, list[OffsetUnit]] = {
    "doccano": ["utf-16", "code-points", "utf-16-crlf-once", "crlf-once", "graphemes"],
    "label-studio": _FROM_BROWSERS,
    "columns": _FROM_BROWSERS,
    "brat": _FROM_BROWSERS,
    "spacy": _FROM_BROWSERS,
    "cluener": _FROM_BROWSERS,
}
# Two characters of one word, in a script that puts spaces after names, or of one grapheme.
_ONE_WORD = regex.compile(
    r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}--\p{P}]{2}|\d\d|\X",
    regex.VERSION1,
)


def settle_offsets(records: Sequence[Record], kind: CorpusFormat, source: Source) -> list[Record]:
    """The records with their mentions in code points.

    Quoted mentions prove how their own record counts. The other records share one way: of those
    that fit them all, the one that cuts the fewest words.
    """
    chosen, setting, remarks = source.settings.offsets, source.setting("offsets"), source.remarks
    ways = _COUNTINGS.get(kind, _FROM_BROWSERS[:1]) if chosen == "auto" else [chosen]
    fits = [{w: m for w in ways if (m := _recount(record, w)) is not None} for record in records]
    for record, fitting in zip(records, fits, strict=True):
        if not fitting:
            _refuse(record, ways[0], setting)
    unquoted = [(r, fitting) for r, fitting in zip(records, fits, strict=True) if _is_unquoted(r)]
    cuts = {
        way: sum(_cuts_a_word(str(r.text), m) for r, fitting in unquoted for m in fitting[way])
        for way in ways
        if all(way in fitting for _, fitting in unquoted)
    }
    shared = [way for way in cuts if cuts[way] == min(cuts.values())]
    spans = sum(len(record.mentions) for record, _ in unquoted)
    if chosen == "auto" and shared and spans >= 5 and cuts[shared[0]] > 0.8 * spans:
        record, fitting = next(
            (r, f) for r, f in unquoted if any(_cuts_a_word(str(r.text), m) for m in f[shared[0]])
        )
        raise RelookError(
            f"{record.place}: nearly all spans cut a word, so the offsets may count tokens or "
            f"bytes, or the ends be inclusive. If they are right, set {setting} to {shared[0]}."
        )
    settled = []
    for record, fitting in zip(records, fits, strict=True):
        possible = (shared or ways[:1]) if _is_unquoted(record) else list(fitting)
        if possible[0] not in fitting:
            _refuse(record, possible[0], setting)
        mentions = fitting[possible[0]]
        if possible[0] != ways[0] and mentions != record.mentions:
            remarks.add(record.place, f"offsets are repaired: the file counts in {possible[0]}.")
        if rivals := [other for other in possible if fitting[other] != mentions]:
            remarks.add(
                record.place,
                f"offsets after an emoji or CRLF are read as {possible[0]}, but {rivals[0]} fits "
                f"too. Look at the spans, and set {setting}.",
            )
        settled.append(replace(record, mentions=mentions))
    return settled


def _is_unquoted(record: Record) -> bool:
    return all(mention.quote is None for mention in record.mentions)


def _cuts_a_word(text: str, mention: Mention) -> bool:
    edges = (edge for edge in (mention.start, mention.end) if 0 < edge < len(text))
    return any(_ONE_WORD.fullmatch(text[edge - 1 : edge + 1]) for edge in edges)


def _recount(record: Record, way: OffsetUnit) -> list[Mention] | None:
    """None if the way cannot be right: a span leaves the text, or misses its quote."""
    text = str(record.text)
    moved = _moved(text, record.mentions, way)
    fits = (0 <= m.start < m.end <= len(text) and fits_quote(text, m) for m in moved or ())
    return moved if all(fits) else None


def _moved(text: str, mentions: list[Mention], way: OffsetUnit) -> list[Mention] | None:
    """None if an offset would split an emoji."""
    if not mentions or (text.isascii() and "\r" not in text):
        return mentions
    after, shifts, halves = [0], [0], set()  # From offset after[n] on, add shifts[n].
    for match in _MISCOUNTED[way].finditer(text):
        counted = 1 if way == "graphemes" or match[0] == "\r\n" else 2
        if counted != len(match[0]):
            shifts.append(shifts[-1] + len(match[0]) - counted)
            after.append(match.end() - shifts[-1])
            if counted == 2:
                halves.add(after[-1] - 1)
    if any(m.start in halves or m.end in halves for m in mentions):
        return None

    def move(offset: int) -> int:
        return offset + shifts[max(bisect_right(after, offset) - 1, 0)]

    return [m._replace(start=move(m.start), end=move(m.end)) for m in mentions]


def _refuse(record: Record, way: OffsetUnit, setting: str) -> None:
    text = str(record.text)
    moved = _moved(text, record.mentions, way)
    if moved is None:
        raise RelookError(f"{record.place}: a span cuts an emoji in half. Check {setting}.")
    check_ranges(moved, len(text), "characters", record.place)
    check_quotes(text, moved, record.place)


def join_tokens(records: Sequence[Record]) -> list[Record]:
    joint = _choose_joint(record.text for record in records)
    return [_joined(record, joint) for record in records]


def _joined(record: Record, joint: str) -> Record:
    tokens, mentions = record.text, record.mentions
    check_ranges(mentions, len(tokens), "tokens", record.place)
    starts = [0, *accumulate(len(token) + len(joint) for token in tokens)] if mentions else []
    moved = [m._replace(start=starts[m.start], end=starts[m.end] - len(joint)) for m in mentions]
    text = joint.join(tokens)
    check_quotes(text, moved, record.place)
    return replace(record, text=text, mentions=moved)


def _choose_joint(sentences: Iterable[Sequence[str]]) -> str:
    """Nothing for a character-level corpus, else one space.

    Chinese ones may keep Latin words whole. Others show themselves by having spaces as tokens.
    """
    counts = Counter(chain.from_iterable(sentences))
    chinese = {token: count for token, count in counts.items() if is_unspaced([token])}
    characters = sum(count for token, count in chinese.items() if len(token) == 1)
    longer = sum(count for token, count in counts.items() if len(token) > 1)
    chinese_words = sum(chinese.values()) - characters
    if counts[" "] and 20 * longer <= counts.total():
        return ""
    return "" if characters > longer and characters >= 20 * chinese_words else " "
