"""JSON records with offsets into a text: canonical, doccano and CLUENER."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.records import Mention, Record, Remarks, link_by_id
from relook.json_lines import Placed, as_shape


class _Entity(BaseModel):
    start: int
    end: int
    label: str
    text: str | None = None


class _Relation(BaseModel):
    head: int
    tail: int
    label: str


class _Canonical(BaseModel):
    text: str
    entities: list[_Entity]
    relations: list[_Relation] = []


def read_canonical(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    for place, value in values:
        record = as_shape(_Canonical, value, place)
        mentions = [Mention(e.start, e.end, e.label, e.text) for e in record.entities]
        links = [(n, link.head, link.tail, link.label) for n, link in enumerate(record.relations)]
        numbers = {number: number for number in range(len(mentions))}
        yield Record(place, record.text, mentions, link_by_id(links, numbers, place))


_SPAN_KEYS = ("entities", "label", "labels", "annotations")


class _DoccanoSpan(BaseModel):
    id: int | str | None = None
    start_offset: int
    end_offset: int
    label: str | int


class _DoccanoRelation(BaseModel):
    id: int | str = "without id"
    from_id: int | str
    to_id: int | str
    type: str


class _Doccano(BaseModel):
    text: str = Field(validation_alias=AliasChoices("text", "data"))
    spans: list[Any] = Field(validation_alias=AliasChoices(*_SPAN_KEYS))
    relations: list[_DoccanoRelation] = []


def read_doccano(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    for place, value in values:
        if isinstance(value, dict) and any(map(value.get, _SPAN_KEYS)):
            value = {key: v for key, v in value.items() if v or key not in _SPAN_KEYS}
        record = as_shape(_Doccano, value, place)
        spans = [as_shape(_DoccanoSpan, _with_keys(span), place) for span in record.spans]
        if any(isinstance(span.label, int) for span in spans):
            remarks.add(place, "labels are ids. For their names, export as JSONL (Text label).")
        mentions = [Mention(span.start_offset, span.end_offset, str(span.label)) for span in spans]
        links = [(link.id, link.from_id, link.to_id, link.type) for link in record.relations]
        numbers = {span.id: number for number, span in enumerate(spans)}
        yield Record(place, record.text, mentions, link_by_id(links, numbers, place))


def _with_keys(span: Any) -> Any:
    """doccano writes a span as an object, as [start, end, label] or as [id, start, end, label]."""
    if isinstance(span, list) and len(span) in (3, 4):
        keys = ("id", "start_offset", "end_offset", "label")[-len(span) :]
        return dict(zip(keys, span, strict=True))
    return span


class _Cluener(BaseModel):
    text: str
    label: dict[str, dict[str, list[tuple[int, int]]]]


def read_cluener(values: Iterable[Placed], remarks: Remarks) -> Iterator[Record]:
    for place, value in values:
        record = as_shape(_Cluener, value, place)
        mentions = [
            Mention(first, last + 1, label, quote)
            for label, names in record.label.items()
            for quote, spans in names.items()
            for first, last in spans
        ]
        yield Record(place, record.text, mentions)
