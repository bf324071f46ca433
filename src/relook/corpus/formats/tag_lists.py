"""Records with a sentence's tokens and a tag for each, as Hugging Face has them."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.annotations import Record
from relook.corpus.source import Source
from relook.corpus.tagging import TagReader, find_spelling, shows_tag
from relook.errors import RelookError
from relook.json_lines import Placed, as_shape

TOKEN_KEYS = ("tokens", "tokenized_text", "words", "text", "sentence")
TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "label")
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_LIST = re.compile(rf"\[(?:{_STRING.pattern}|[\w|.-]|[\s,]|(?<=str_)\(|(?<=['\"])\))*+\]")


class _Tagged(BaseModel):
    tokens: list[str] | str = Field(validation_alias=AliasChoices(*TOKEN_KEYS))
    tags: list[int | str] | str = Field(validation_alias=AliasChoices(*TAG_KEYS))

    def lists(self) -> tuple[list[str], list[str]]:
        tags = (
            split_tags(self.tags)
            if isinstance(self.tags, str)
            else [str(tag).strip() for tag in self.tags]
        )
        if isinstance(self.tokens, list):
            return self.tokens, tags
        # Few of a sentence's bare tags may be O, and then only their number shows the list.
        tags = tags if len(tags) != 1 else tags[0].split()
        return split_tokens(self.tokens, len(tags)), tags


def read_tag_lists(values: Iterable[Placed], source: Source) -> Iterator[Record]:
    reader = TagReader()
    sentences = [(place, *as_shape(_Tagged, value, place).lists()) for place, value in values]
    every_tag = (tag for _, _, written in sentences for tag in written)
    respell = find_spelling(every_tag, source.settings.tag_names or [])
    for place, tokens, written in sentences:
        if len(tokens) != len(written):
            raise RelookError(
                f"{place}: {len(tokens)} tokens but {len(written)} tags. Give each token one tag."
            )
        tags = [respell(tag) or "" for tag in written]
        if "" in tags:
            raise RelookError(
                f"{place}: {written[tags.index('')][:60]!r} is not a tag such as O or B-PER. "
                "If tags are numbers, list all their names in order in "
                f"{source.setting('tag_names')}."
            )
        yield Record(place, tokens, reader.mentions(tags, place))
    reader.report(source.remarks)


def split_tokens(cell: str, count: int) -> list[str]:
    """A sentence's tokens. If nothing parts them, `count` tags show that they are characters."""
    if (items := _list_items(cell)) is not None and len(items) == count:
        return items
    if "\x02" in cell:  # PaddleNLP
        return [token or " " for token in cell.split("\x02")]
    words = re.findall("[^ \t\n]+", cell)
    return list(cell) if len(words) != count == len(cell) else items or words


def split_tags(cell: str) -> list[str]:
    """A sentence's tags, or else the cell itself, whose label may hold spaces."""
    if items := _list_items(cell):
        return items
    parts = re.findall(r"[^\s,\x02]+", cell)
    is_list = "O" in parts or all(part.isdigit() or shows_tag(part) for part in parts)
    return parts if parts and (is_list or "\x02" in cell) else [cell]


def _list_items(cell: str) -> list[str] | None:
    """Of a list as JSON, Python or numpy prints it."""
    if not _LIST.fullmatch(cell):
        return None
    with suppress(ValueError):
        return list(map(str, json.loads(cell)))
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        strings = [ast.literal_eval(s) if "\\" in s else s[1:-1] for s in _STRING.findall(cell)]
        return strings or re.findall(r"[^\s,]+", cell[1:-1])
    return None
