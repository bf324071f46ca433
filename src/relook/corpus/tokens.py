"""Tokens joined into text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

from relook.corpus.records import Mention, check_ranges
from relook.tokenization import is_unspaced


def choose_joint(sentences: Iterable[Sequence[str]]) -> str:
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


def join_tokens(
    tokens: Sequence[str], mentions: Sequence[Mention], joint: str, place: str
) -> tuple[str, list[Mention]]:
    check_ranges(mentions, len(tokens), "tokens", place)
    starts = [0, *accumulate(len(token) + len(joint) for token in tokens)] if mentions else []
    moved = [Mention(starts[m.start], starts[m.end] - len(joint), m.label) for m in mentions]
    return joint.join(tokens), moved
