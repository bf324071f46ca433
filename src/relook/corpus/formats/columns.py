"""Tables of tokens and tags: a token a row, or a sentence a row."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from relook.corpus.annotations import Record
from relook.corpus.formats.column_layout import Layout, find_layout, repeats_header
from relook.corpus.formats.rows import SAMPLE_ROWS
from relook.corpus.formats.tag_lists import read_tag_lists
from relook.corpus.source import Source
from relook.corpus.tagging import TagReader, is_tag
from relook.sheets import Row

# Weibo has a few tokens of two replacement characters.
_CHARACTER_AND_POSITION = re.compile(r"(\ufffd+|.)[0-9]{1,3}")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})(\.0)?")


class _Sentence(NamedTuple):
    line: int
    id: str
    tokens: list[str]
    tags: list[str]


def read_columns(rows: Iterator[Row], source: Source) -> list[Record]:
    sample = list(islice(rows, SAMPLE_ROWS))
    layout = find_layout(sample, source)
    body = _body(chain(sample, rows), layout)
    if layout.row_is_sentence:
        values = (
            (
                source.at(n),
                {"tokens": _cell(cells, layout.token), "tags": _cell(cells, layout.tag)},
            )
            for n, cells in body
            if cells
        )
        return list(read_tag_lists(values, source))
    sentences = list(_sentences(body, layout, source))
    if (
        layout.may_be_classes
        and len(sentences) in (1, sum(len(s.tokens) for s in sentences))
        and sentences
    ):
        raise source.error(
            sentences[0].line,
            "each row seems to be a whole text with its class, and marks no entities. If the rows "
            f"are tokens, set {source.setting('token_column')} to {layout.token + 1}.",
        )
    if layout.ids:
        _check_ids(sentences, source)
    reader = TagReader()
    records = []
    for line, _, tokens, tags in sentences:
        place = source.at(line)
        records.append(Record(place, tokens, reader.mentions(tags, place)))
    reader.report(source.remarks)
    return _without_positions(records)


def _body(rows: Iterator[Row], layout: Layout) -> Iterator[Row]:
    """The rows under the header. An empty one ends a sentence."""
    line, header = layout.header
    for number, cells in rows:
        if number > line and (cells or not layout.skips_gaps):
            is_break = (
                not cells
                or repeats_header(cells, header)
                or cells[0].upper().startswith("-DOCSTART-")
            )
            yield number, [] if is_break else cells


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _sentences(rows: Iterator[Row], layout: Layout, source: Source) -> Iterator[_Sentence]:
    sentence = None
    seen: dict[int, str] = {}
    for number, cells in rows:
        is_break, tag = not cells, _tag(cells, layout)
        if tag and (layout.ids or layout.counters):
            is_break = _opens_sentence(cells, layout, seen)
        if is_break:
            sentence = None
        if tag:
            if sentence is None:
                name = " ".join(seen.get(n, "") for n in dict.fromkeys(layout.ids))
                yield (sentence := _Sentence(number, name, [], []))  # It fills as rows are read.
            sentence.tokens.append(sys.intern(cells[layout.token] or " "))
            sentence.tags.append(tag)
        elif not is_break and not _is_comment(cells, layout, above_sentence=sentence is None):
            raise source.error(number, _describe_bad_row(cells, layout, source))


def _check_ids(sentences: list[_Sentence], source: Source) -> None:
    """One row with an id of its own is a slip if the ids around it are equal, or count on."""
    counts = Counter(sentence.id for sentence in sentences)
    in_order = 2 * sum(_follows(a.id, b.id) for a, b in pairwise(sentences)) >= len(sentences) - 2
    for above, row, below in zip(sentences, sentences[1:], sentences[2:], strict=False):
        if len(row.tokens) > 1 or row.id in (above.id, below.id):
            continue
        # Ids may start again in each document, after a sentence of one token.
        restarts = below.id == sentences[0].id and counts[below.id] > 2
        if (above.id == below.id and not restarts) or (in_order and _follows(above.id, below.id)):
            raise source.error(
                row.line,
                f'the id "{row.id[:60]}" stands alone between "{above.id[:60]}" and '
                f'"{below.id[:60]}", and would split a sentence. Correct it.',
            )


def _follows(one: str, other: str) -> bool:
    a, b = _NUMBERED.fullmatch(one[-100:]), _NUMBERED.fullmatch(other[-100:])
    return bool(a and b and a[1] == b[1] and int(a[2]) + 1 == int(b[2]))


def _tag(cells: list[str], layout: Layout) -> str | None:
    if len(cells) <= max(layout.token, layout.tag):
        return None
    tag = cells[layout.tag]
    # In a row of another width, the cells may be in the wrong places.
    if len(cells) != layout.width and (
        not (is_tag(tag) or tag in layout.tags_seen)
        or any(map(is_tag, cells[layout.width :]))
        or (cells[0] == "#" and len(cells) > layout.width)
    ):
        return None
    return layout.respell(tag)


def _opens_sentence(cells: list[str], layout: Layout, seen: dict[int, str]) -> bool:
    """`seen` keeps the last value of each column of ids, and the first of each that counts."""
    ids = {n: _as_id(cells[n]) for n in layout.ids if _cell(cells, n)}
    restarts = [seen.setdefault(n, cells[n]) == cells[n] for n in layout.counters if n < len(cells)]
    is_new = not ids.items() <= seen.items()
    seen.update(ids)
    return is_new or any(restarts)


@lru_cache(maxsize=16)
def _as_id(cell: str) -> str:
    """Equal for ids that differ only in case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", cell).lower().split())


def _is_comment(cells: list[str], layout: Layout, *, above_sentence: bool) -> bool:
    """A hashtag alone, or in a row of the usual width, is a token whose tag is at fault."""
    if re.fullmatch("#+( .*)?", cells[0]):
        return len(" ".join(cells).split()) > (1 if above_sentence else 2)
    return cells[0].startswith("#") and above_sentence and len(cells) not in (1, layout.width)


def _describe_bad_row(cells: list[str], layout: Layout, source: Source) -> str:
    if len(cells) <= max(layout.tag, layout.token):
        token = cells[min(layout.token, len(cells) - 1)]
        return f'token "{token[:60]}" has no tag. Add one, such as O, or remove the line.'
    if len(cells) != layout.width:
        return f"{len(cells)} columns, where other lines have {layout.width}. Correct the line."
    return (
        f'"{cells[layout.tag][:60]}" in column {layout.tag + 1} is not a tag such as O, B-PER or '
        f"I-PER. Correct it, or set {source.setting('tag_column')}, "
        f"{source.setting('tag_names')} or "
        f"{source.setting('format')}."
    )


def _without_positions(records: list[Record]) -> list[Record]:
    """Weibo NER writes each character with its position in the word: `北0`, `京1`."""
    characters = {}
    for token in {token for record in records for token in record.text}:
        if not (match := _CHARACTER_AND_POSITION.fullmatch(token)):
            return records
        characters[token] = match[1]
    if all(character.isascii() for character in characters.values()):
        return records  # Codes such as A1.
    return [
        replace(record, text=[characters[token] for token in record.text]) for record in records
    ]
