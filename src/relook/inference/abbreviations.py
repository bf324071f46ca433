"""Abbreviations that a text defines, after Schwartz and Hearst (2003)."""

import regex

from relook.document import Document
from relook.knowledge.names.keys import name_key

_BRACKETS = regex.compile(
    r"""\s?[(（]\s?(?:(?:以下)?简称[为:：]?)?+["“]?([^()（）;:,，"“”]{1,80}?)["”]?\s?[;:,，)）]"""
)
_CLAUSE_END = regex.compile(r"[.;!?]\s|[。；！？，\n]")
_HAN = regex.compile(r"\p{Han}")
_LONGEST_SHORT, _LONGEST_LONG = 12, 120

# The key of each short form, and what may be its long form, the likeliest first.
Definitions = dict[str, list[str]]


def abbreviations(document: Document) -> Definitions:
    """Either form may be in the brackets. A long form before them is a mention, or the fewest
    words that hold the short form's letters in order.
    """
    text = document.text
    defined: Definitions = {}
    if "(" not in text and "（" not in text:
        return defined
    ending_at = {entity.end: entity.text for entity in document.entities}
    for brackets in _BRACKETS.finditer(text):
        at, inside = brackets.start(), brackets[1]
        mention = ending_at.get(at, "")
        clause = _CLAUSE_END.split(text[max(at - _LONGEST_LONG, 0) : at])[-1]
        words = _spelling_out(inside, clause)
        forms = [words] if words else []
        if len(mention) >= len(words) and _may_shorten(inside, mention):
            forms.insert(0, mention)
        if forms:
            defined.setdefault(_key(inside), forms)
        elif _spelling_out(mention, inside):
            defined.setdefault(_key(mention), [inside])
    return defined


def long_forms(mention: str, defined: Definitions) -> list[str]:
    """Of an abbreviation, or of a mention with one in it, such as "acute MI"."""
    if not defined:
        return []
    words = mention.split()
    spelt_out = [defined.get(_key(word), [word])[0] for word in words]
    return defined.get(_key(mention)) or ([] if spelt_out == words else [" ".join(spelt_out)])


def _key(short: str) -> str:
    """The same for "ACE" and "ACEs", but not for "NO" and "NOS"."""
    return name_key(short.removesuffix("s") or short)


def _spelling_out(short: str, before: str) -> str:
    """The end of `before` that has the letters of `short`, the first at the start of a word."""
    letters = _letters(short)
    if not letters:
        return ""
    at = len(before)
    for n in reversed(range(len(letters))):
        at -= 1
        while at >= 0 and not (before[at].lower() == letters[n] and (n or _starts(before, at))):
            at -= 1
        if at < 0:
            return ""
    long = before[at:]
    is_tight = len(long.split()) <= min(len(letters) + 5, 2 * len(letters))
    return long if is_tight and len(long) > len(short) else ""


def _may_shorten(short: str, mention: str) -> bool:
    """With its letters in any order, as in "sodium valproate (VPA)", or as "thyroxine (T4)"."""
    letters = {letter for letter in _letters(short) if not letter.isdigit()}
    return bool(letters) and len(mention) > len(short) and letters <= set(mention.lower())


def _letters(short: str) -> list[str]:
    """None for what cannot be a short form."""
    if len(short) > _LONGEST_SHORT or not any(map(str.isalpha, short)):
        return []
    return [character.lower() for character in short if character.isalnum()]


def _starts(text: str, at: int) -> bool:
    return at == 0 or not text[at - 1].isalnum() or bool(_HAN.match(text[at]))
