"""Search terms, made in Python so that every engine ranks on the same ones."""

import re
import unicodedata
from operator import add

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_RUN = regex.compile(
    rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]{{1,64}})", regex.VERSION1
)
_ASCII_WORD = re.compile("[a-z0-9]{1,64}")
_SENSE = re.compile(r"(?<=.)(\[[^\[\]]*\]|\([^()]*\))$")


def fold(text: str) -> str:
    """The same for spellings that differ only in case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def without_sense(folded_title: str) -> str:
    """Namesakes are told apart by a suffix: `岑望舒[歌手]`, `ashvale (band)`."""
    return _SENSE.sub("", folded_title).rstrip()


def search_terms(text: str) -> list[str]:
    """Words; for Chinese, which has no spaces, each character and each pair of characters."""
    if text.isascii():  # The same, four times as fast.
        return _ASCII_WORD.findall(text.lower())
    terms: list[str] = []
    for characters, word in _RUN.findall(fold(text)):
        if word:
            terms.append(word)
        else:
            terms += characters
            terms += map(add, characters, characters[1:])
    return terms
