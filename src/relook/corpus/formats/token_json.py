"""JSON records with a list of tokens: SpERT, GENIA, and Hugging Face's `ner_tags`."""

from collections.abc import Iterable, Iterator, Sequence

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.records import Mention, Record, Remarks, link_by_id
from relook.corpus.tagging import TagReader, find_spelling
from relook.errors import RelookError
from relook.json_lines import Placed, as_shape


class _Span(BaseModel):
    start: int
    end: int
    type: str = Field(validation_alias=AliasChoices("type", "entity_type"))


class _Link(BaseModel):
    head: int
    tail: int
    type: str


class _Spans(BaseModel):
    tokens: list[str]
    entities: list[_Span] = Field(validation_alias=AliasChoices("entities", "entity_mentions"))
    relations: list[_Link] = []


def read_token_spans(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    """SpERT and GENIA differ only in their keys."""
    for place, value in values:
        record = as_shape(_Spans, value, place)
        mentions = [Mention(span.start, span.end, span.type) for span in record.entities]
        links = [(n, link.head, link.tail, link.type) for n, link in enumerate(record.relations)]
        numbers = {number: number for number in range(len(mentions))}
        yield Record(place, record.tokens, mentions, link_by_id(links, numbers, place))


class _Tagged(BaseModel):
    tokens: list[str]
    ner_tags: list[int | str] = Field(validation_alias=AliasChoices("ner_tags", "tags", "labels"))


def read_token_tags(
    values: Iterable[Placed], remarks: Remarks, *, names: Sequence[str], setting: str
) -> Iterator[Record]:
    reader = TagReader()
    records = [(place, as_shape(_Tagged, value, place)) for place, value in values]
    respell = find_spelling((str(tag) for _, record in records for tag in record.ner_tags), names)
    for place, record in records:
        if len(record.tokens) != len(record.ner_tags):
            raise RelookError(
                f"{place}: {len(record.tokens)} tokens but {len(record.ner_tags)} tags. "
                "Give each token one tag."
            )
        tags = [respell(str(tag)) or "" for tag in record.ner_tags]
        if "" in tags:
            raise RelookError(
                f"{place}: {str(record.ner_tags[tags.index('')])[:60]!r} is not a tag such as O or "
                f"B-PER. If tags are numbers, list all their names in order in {setting}."
            )
        yield Record(place, record.tokens, reader.mentions(tags, place))
    reader.report(remarks)
