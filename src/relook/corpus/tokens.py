"""Tokens joined into text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain

from relook.corpus.records import Record, check_quotes, check_ranges
from relook.tokenization import is_unspaced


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
