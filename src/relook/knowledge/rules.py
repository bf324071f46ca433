"""Rules that force or bar a label, and where they match in a batch of tokens."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import regex

from relook.arrays import Ints
from relook.errors import RelookError
from relook.knowledge.names.keys import name_key
from relook.knowledge.names.matcher import matcher_of, whole_words
from relook.tokenization import TokenBatch

# What one pattern may spend on a batch. A sound one that matches every token stays within it.
PATTERN_SECONDS = 2.0
_TOKENS_A_SECOND = 20_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER, _MARK = rf"[^\P{{L}}{_UNSPACED}]", rf"[^\s{_UNSPACED}]"
# Where a token ends, if tokens are words, and if they are whatever lies between spaces.
_TOKEN_ENDS = (rf"(?!(?<={_LETTER}){_LETTER}|(?<=\d)\d)", rf"(?!(?<={_MARK}){_MARK})")


@dataclass(frozen=True, kw_only=True)
class Rule:
    """It has a `name` or a `pattern`. Only `never` may have no label, and then bars them all."""

    name: str | None = None
    pattern: str | None = None
    label: str | None = None
    rule: Literal["always", "never"] = "always"
    id: str | None = None
    file: str = ""
    sheet: str = ""
    line: int = 0

    @property
    def place(self) -> str:
        return f"{self.file}, {f'sheet {self.sheet}, row' if self.sheet else 'line'} {self.line}"

    def to_dict(self) -> dict[str, Any]:
        """`Rule(**record)` reads it back."""
        return {key: value for key, value in asdict(self).items() if value}


class RuleMatches(NamedTuple):
    """M ranges of tokens and the number of each one's rule, sorted by start, end and rule."""

    start: Ints
    end: Ints
    rule: Ints


class Rules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = list(rules)
        self._patterns = [
            (number, regex.compile(rule.pattern))
            for number, rule in enumerate(rules)
            if rule.pattern
        ]
        self._named: dict[str, list[int]] = {}
        for number, rule in enumerate(rules):
            if rule.name:
                self._named.setdefault(name_key(rule.name), []).append(number)
        self._matcher = matcher_of([rule.name for rule in rules if rule.name], shortest=1)

    def match(self, tokens: TokenBatch) -> RuleMatches:
        """Every match on whole tokens. Only those of one pattern never overlap each other."""
        words, edges = whole_words(tokens, long_ones=True)
        found = sorted([*self._name_matches(words), *self._pattern_matches(words)])
        start, end, rule = np.array(found, np.int64).reshape(-1, 3).T
        return RuleMatches(edges[start], edges[end], rule)

    def _name_matches(self, tokens: TokenBatch) -> Iterator[tuple[int, int, int]]:
        """The matcher also finds plurals, but a rule for "Adam" must not hold for "Adams"."""
        if not self._named:
            return
        found = self._matcher.match(tokens)
        written = tokens.strings(found.start, found.end)
        for start, end, text in zip(found.start.tolist(), found.end.tolist(), written, strict=True):
            yield from ((start, end, number) for number in self._named.get(name_key(text), ()))

    def _pattern_matches(self, tokens: TokenBatch) -> Iterator[tuple[int, int, int]]:
        if not self._patterns:
            return
        offsets, starts, ends = (a.tolist() for a in (tokens.text_offset, tokens.start, tokens.end))
        texts = [
            (text, first, starts[first:last], ends[first:last])
            for text, first, last in zip(tokens.texts, offsets, offsets[1:], strict=False)
        ]
        seconds = PATTERN_SECONDS + len(tokens) / _TOKENS_A_SECOND
        for number, pattern in self._patterns:
            deadline = time.thread_time() + seconds
            try:
                for text, first, *edges in texts:
                    for start, end in _token_matches(pattern, text, edges[0], edges[1], deadline):
                        yield first + start, first + end, number
            except (TimeoutError, MemoryError) as error:
                raise RelookError(
                    f"{self.rules[number].place}: the pattern `{pattern.pattern[:100]}` was "
                    f"stopped after {seconds:.0f} seconds. Rewrite it so that its repeats cannot "
                    "match the same text in many ways, as those of (a|aa)+ do."
                ) from error


def _token_matches(
    pattern: regex.Pattern[str], text: str, starts: list[int], ends: list[int], deadline: float
) -> Iterator[tuple[int, int]]:
    """From left to right. A match that cuts a token hides no other that is whole."""

    def left() -> float:
        if (seconds := deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return seconds

    def edges(match: regex.Match[str] | None) -> tuple[int, int] | None:
        if not match or not (found := match[0].strip()):
            return None
        first = match.end() - len(match[0].lstrip())
        start, end = bisect_left(starts, first), bisect_right(ends, first + len(found))
        is_whole = start < end and (starts[start], ends[end - 1]) == (first, first + len(found))
        return (start, end) if is_whole else None

    place = 0
    while match := pattern.search(text, place, timeout=left()):
        whole, token = edges(match), bisect_right(starts, match.start())
        if not whole and token and starts[token - 1] == match.start():
            # `cat|cats` stops short in "cats", unless it is made to go on to the token's end.
            for ending in _TOKEN_ENDS:
                longer = _followed_by(pattern, ending)
                whole = whole or edges(longer.match(text, match.start(), timeout=left()))
        if whole:
            yield whole
            place = ends[whole[1] - 1]
        elif token < len(starts):
            place = starts[token]
        else:
            return


@lru_cache(maxsize=1024)
def _followed_by(pattern: regex.Pattern[str], ending: str) -> regex.Pattern[str]:
    end_of_comment = "\n" * bool(pattern.flags & regex.VERBOSE)
    return regex.compile(f"(?:{pattern.pattern}{end_of_comment}){ending}")
