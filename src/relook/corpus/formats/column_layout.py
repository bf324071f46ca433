"""What each column of a table means. Its content decides, and its heading breaks ties."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest
from typing import get_args

from relook.corpus.formats.rows import usual_rows
from relook.corpus.formats.tag_lists import split_tags, split_tokens
from relook.corpus.source import Source
from relook.corpus.tagging import Spelling, find_spelling, is_tag, shows_tag
from relook.errors import RelookError
from relook.settings import CorpusFormat
from relook.sheets import Row
from relook.tokenization import is_unspaced

# The surest come first.
_TOKEN_HEADINGS = ["tokens?", "words?|form", "char(acter)?s?|字|词", "text(_a)?"]
_TAG_HEADINGS = ["(ner?|entity|bio|iob2?)([ _-]?(tag|label)s?)?", "tags?|labels?|标签"]
_ID_HEADINGS = ["(sent|sentence|doc|document)[ _.-]?(#|id|idx|index|no|nr|num|number)?"]
_PHRASE_CHUNK = re.compile("[NVP][PC]|ADJP|ADVP|SBAR|PRT|CONJP|INTJ|LST|UCP")
_NUMBERING = re.compile(r"\d+([-_.:]\d+)*")

Column = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Columns count from 0. A change under `ids`, or a restart under `counters`, opens a text."""

    header: Row
    width: int
    token: int
    tag: int
    respell: Spelling
    tags_seen: set[str]
    row_is_sentence: bool
    ids: list[int]
    counters: list[int]
    skips_gaps: bool
    may_be_classes: bool  # Nothing in the rows shows tokens and tags, not texts and classes.


def find_layout(sample: Sequence[Row], source: Source) -> Layout:
    settings, header = source.settings, _find_header(sample)
    headings = [cell.lower() for cell in header[1]]
    body = [
        cells
        for number, cells in sample
        if number > header[0] and (not cells or not repeats_header(cells, header[1]))
    ]
    data = [c for c in body if len(c) > 1 and not c[0].startswith(("#", "-DOCSTART-"))]
    width = len(usual_rows(data)[0]) if data else 2
    columns: list[Column] = list(zip(*(c[:width] for c in data if len(c) >= width), strict=True))
    columns = columns or [(), ()]

    tag = (settings.tag_column or _tag_column(columns, headings, source) + 1) - 1
    tags = columns[tag] if tag < width else ()
    tag_lists = list(map(split_tags, tags))
    # A query may have one word. Then only its brackets show that its cell is a list.
    lists = sum(
        len(listed) > 1 or (cell[:1] == "[" and (shows_tag(listed[0]) or listed[0].isdigit()))
        for cell, listed in zip(tags, tag_lists, strict=True)
    )
    row_is_sentence = 2 * lists > len(tags)
    others = [n for n in range(width) if n != tag]
    if settings.token_column:
        token = settings.token_column - 1
    elif row_is_sentence:
        ranked = [*_headed(_TOKEN_HEADINGS, headings, others), *others]
        token = max(ranked, key=lambda n: sum(map(_has_a_token_a_tag, columns[n], tag_lists)))
    else:
        token = _token_column(columns, headings, others)
        if problem := _why_no_tokens(columns, headings, token, tags):
            first = next(n for n, cells in sample if cells and not cells[0].startswith("-DOC"))
            raise source.error(max(header[0], first), problem)

    others = [n for n in others if n != token]
    has_gaps = any(not cells for cells in body[:-1])
    ids = _headed(_ID_HEADINGS, headings, [*others, *range(width, len(headings))])
    ids += [n for n in others if _names_sentences(columns[n], n < token, has_gaps)]
    counters = [] if has_gaps else [n for n in others if _counts_tokens(columns[n])]
    respell = find_spelling(tags, settings.tag_names or [])
    return Layout(
        header,
        width,
        token,
        tag,
        respell,
        set(tags),
        row_is_sentence,
        ids,
        counters,
        _gaps_are_stray(body, ids),
        not settings.token_column and _may_be_classes(columns[token], token, headings, tags),
    )


def repeats_header(cells: list[str], header: list[str]) -> bool:
    """As where two files were joined."""
    return bool(header) and all(
        a.lower() == b.lower() for a, b in zip_longest(cells, header, fillvalue="")
    )


def _headed(patterns: list[str], headings: list[str], among: Sequence[int]) -> list[int]:
    named = [n for n in among if n < len(headings)]
    return [n for pattern in patterns for n in named if re.fullmatch(pattern, headings[n])]


def _find_header(rows: Sequence[Row]) -> Row:
    """A title may stand above it. Without one, it is an empty row before all others."""
    for number, cells in rows[:10]:
        if len(cells) < 2 or (cells[0].startswith("#") and cells[0] != "#"):
            continue
        if any(map(is_tag, cells)):
            break
        names, columns = [cell.lower() for cell in cells], range(len(cells))
        known = _headed([*_TOKEN_HEADINGS, *_TAG_HEADINGS, *_ID_HEADINGS], names, columns)
        # One such word may be a token, beside a bare tag or a number.
        recurs = any(other[-1:] == cells[-1:] and other != cells for _, other in rows)
        if len(known) > 1 or (known and not (recurs or names[-1].isdigit() or names[0] == "#")):
            return number, cells
        # Under any heading, numbers show that the row above them is none of the data.
        below = [other for n, other in rows[:50] if n > number and other]
        is_numbered = len(below) > 2 and all(_NUMBERING.fullmatch(other[0]) for other in below)
        if is_numbered and len(cells) == len(below[0]) and not re.search(r"\d|#", cells[0]):
            return number, cells
    return -1, []


def _tag_column(columns: Sequence[Column], headings: list[str], source: Source) -> int:
    tags = [[tag for cell in column for tag in split_tags(cell)] for column in columns]
    tagged = [n for n, found in enumerate(tags) if 2 * sum(map(shows_tag, found)) > len(found)]
    labels = {n: {tag[2:] for tag in tags[n] if is_tag(tag)} - {""} for n in tagged}
    rivals = [n for n in tagged if n > 0 and not all(map(_PHRASE_CHUNK.fullmatch, labels[n]))]
    rivals = _headed(_TAG_HEADINGS, headings, rivals) or rivals
    if len({tuple(columns[n]) for n in rivals}) > 1:
        raise RelookError(
            f"{source.name}: columns {' and '.join(str(n + 1) for n in sorted(rivals))} all hold "
            f"entity tags. Choose one with {source.setting('tag_column')}."
        )
    # Bare tags and numbers show little but their O.
    headed = _headed(_TAG_HEADINGS, headings, range(len(columns)))
    headed.sort(key=lambda n: not any(map(shows_tag, tags[n])))
    return [*rivals, *headed, *reversed(tagged), len(columns) - 1][0]


def _has_a_token_a_tag(cell: str, tags: list[str]) -> bool:
    return len(split_tokens(cell, len(tags))) == len(tags)


def _token_column(columns: Sequence[Column], headings: list[str], others: list[int]) -> int:
    # `text` may repeat the whole sentence on each row.
    varied = [n for n in others if not _is_numbering(columns[n]) and _repeats(columns[n]) <= 0.7]
    sure = _headed(_TOKEN_HEADINGS[:-1], headings, others)
    return [*sure, *_headed(_TOKEN_HEADINGS[-1:], headings, varied), *varied, others[-1]][0]


def _why_no_tokens(
    columns: Sequence[Column], headings: list[str], token: int, tags: Column
) -> str | None:
    holds_texts = _is_whole_text(columns[token])
    if (
        holds_texts
        and 2 * sum(map(is_tag, tags)) > len(tags)
        and any(is_tag(t) and t[1:] for t in tags)
    ):
        return (
            "each sentence is a single token, so its spans are lost. Label Studio's CoNLL export "
            "does that to Chinese. Export JSON, or write one token a line."
        )
    if holds_texts or (not any(map(shows_tag, tags)) and any(map(_is_whole_text, columns))):
        return (
            "this is a table of whole texts, not one token a line, and has no tag for each token. "
            "Export JSON from your annotation tool, or list a span a row under the headings "
            "text,start,end,label. These formats are read: "
            f"{', '.join(get_args(CorpusFormat)[1:])}."
        )
    is_headed = _headed(_TOKEN_HEADINGS, headings, [token])
    if _is_numbering(columns[token]) and not is_headed and (headings or len(tags) > 4):
        names = f" (the columns are {' and '.join(headings)})" if headings else ""
        return f"there is no column of tokens{names}. Add one."
    return None


def _may_be_classes(tokens: Column, column: int, headings: list[str], tags: Column) -> bool:
    """O and B, or `other` and `spam`, could be the classes of short texts. B-PER could not."""
    if _headed(_TOKEN_HEADINGS[:-1], headings, [column]):
        return False
    if any(tag == "I" or re.search("^[BI][-_]|[-_][BI]$", tag.upper()) for tag in tags):
        return False
    phrases = sum(" " in cell or (len(cell) > 4 and is_unspaced([cell])) for cell in tokens)
    return bool(headings) or 10 * phrases > len(tokens)


def _is_whole_text(cells: Column) -> bool:
    long = sum(cell.count(" ") > 2 or (len(cell) > 5 and is_unspaced([cell])) for cell in cells)
    return 2 * long > len(cells) and _repeats(cells) <= 0.5


def _is_numbering(cells: Column) -> bool:
    return sum(1 for cell in cells if _NUMBERING.fullmatch(cell)) > 0.9 * len(cells)


def _repeats(cells: Column) -> float:
    """The share of cells that say nothing new. An id may be written only on its first row."""
    return sum(other in (one, "") for one, other in pairwise(cells)) / max(len(cells), 1)


def _names_sentences(cells: Column, before_tokens: bool, has_gaps: bool) -> bool:
    """Ids stand before the tokens, or never come back. A part of speech repeats too."""
    runs = [value for value, _ in groupby(filter(None, cells))]
    like_ids = all(re.search(r"\d| ", value) for value in runs)
    in_runs = _repeats(cells) >= 0.5
    # A mistyped id is passed over here, so that it can be reported.
    steady = [v for v, _ in groupby(v for v, run in groupby(filter(None, cells)) if [*run][1:])]
    is_new = len(runs) == len(set(runs)) or (in_runs and 1 < len(steady) == len(set(steady)))
    never_return = like_ids and not has_gaps and len(cells) > len(runs) and is_new
    if before_tokens:
        return never_return or (in_runs and (like_ids or not has_gaps))
    return never_return and in_runs


def _gaps_are_stray(body: Sequence[list[str]], ids: list[int]) -> bool:
    """Empty rows end no sentence if one follows every row, or if ids mostly change without one."""
    pairs = [(above, cells) for above, cells in pairwise(body) if cells]
    gaps = sum(not above for above, _ in pairs)
    changes = sum(
        any(cells[n : n + 1] not in (above[n : n + 1], [""], []) for n in ids)
        for above, cells in pairs
        if above
    )
    return bool(ids) and (gaps == len(pairs) or changes >= gaps > 0)


def _counts_tokens(cells: Column) -> bool:
    """1, 2, 3, 1, 2."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells) or _repeats(cells) > 0.3:
        return False
    return all(int(b) == int(a) + 1 or b == cells[0] for a, b in pairwise(cells))
