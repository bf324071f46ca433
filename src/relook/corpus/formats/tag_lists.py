"""Records with a sentence's tokens and a tag for each, as Hugging Face has them."""

from collections.abc import Iterable, Iterator

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.formats.cells import split_tags, split_tokens
from relook.corpus.records import Record, Remarks
from relook.corpus.tagging import TagReader, find_spelling
from relook.errors import RelookError
from relook.json_lines import Placed, as_shape
from relook.settings import ReadingSettings, setting_name

TOKEN_KEYS = ("tokens", "tokenized_text", "words", "text", "sentence")
TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "label")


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


def read_tag_lists(
    values: Iterable[Placed], settings: ReadingSettings, remarks: Remarks, setting: str
) -> Iterator[Record]:
    reader = TagReader()
    sentences = [(place, *as_shape(_Tagged, value, place).lists()) for place, value in values]
    every_tag = (tag for _, _, written in sentences for tag in written)
    respell = find_spelling(every_tag, settings.tag_names or [])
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
                f"{setting_name(setting, 'tag_names')}."
            )
        yield Record(place, tokens, reader.mentions(tags, place))
    reader.report(remarks)
