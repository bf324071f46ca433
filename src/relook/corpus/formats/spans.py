"""JSON records with a list of spans. The formats differ in their keys, and in how they count."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from relook.corpus.annotations import Mention, Record, Remarks, fits_quote, link_by_id
from relook.corpus.formats.entity_ids import as_id, with_ids
from relook.corpus.formats.tag_lists import TOKEN_KEYS
from relook.corpus.unreviewed import GUESS_KEY, fingerprint
from relook.document import Relation
from relook.errors import RelookError
from relook.json_lines import Placed, as_shape


class _Format(NamedTuple):
    span_keys: tuple[str, ...]
    counts_tokens: bool = False
    inclusive_end: bool = False


SPAN_FORMATS = {
    "canonical": _Format(("entities",)),
    "doccano": _Format(("entities", "label", "labels", "annotations")),
    "spacy": _Format(("entities", "ents")),
    "prodigy": _Format(("spans",)),
    "cluener": _Format(("label",), inclusive_end=True),
    "cmeee": _Format(("entities",), inclusive_end=True),
    "spert": _Format(("entities",), counts_tokens=True),
    "genia": _Format(("entity_mentions", "entities"), counts_tokens=True),
    "gliner": _Format(("ner",), counts_tokens=True, inclusive_end=True),
}
_TEXT_KEYS = ("text", "data", "sentence", "content")
_QUOTE_KEYS = ("text", "mention", "quote", "surface", "word", "span", "phrase", "entity_text")
# These may hold a label, an id or a linked name. They are quotes if the text holds them.
_DOUBTFUL_QUOTE_KEYS = ("entity", "value", "name")


def _keys(*names: str, **options: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **options)


class _Text(BaseModel):
    text: str = _keys(*_TEXT_KEYS)


class _Tokens(BaseModel):
    text: list[str] = _keys(*TOKEN_KEYS)


class _Span(BaseModel):
    id: Any = None
    kb_id: str | int | float | None = None
    start: int = _keys("start", "start_offset", "start_idx", "start_char", "begin")
    end: int = _keys("end", "end_offset", "end_idx", "end_char")
    label: str | int = _keys("label", "type", "entity_type", "entity_group", "tag", "entity")


class _End(BaseModel):
    start: int
    end: int
    label: str | None = None


class _Link(BaseModel):
    id: int | str | None = None
    head: int | str | _End = _keys("head_span", "head", "from_id")
    tail: int | str | _End = _keys("child_span", "tail", "to_id")
    label: str = _keys("label", "type", "relation")


class _Links(BaseModel):
    relations: list[_Link] | None = None


class _Answer(BaseModel):
    answer: Literal["accept", "reject", "ignore"]


class _Parsed(NamedTuple):
    place: str
    value: dict[str, Any]
    text: str | list[str]
    mentions: list[Mention]
    ids: list[Any]
    links: list[_Link]


def read_spans(values: Sequence[Placed], kind: str, remarks: Remarks) -> list[Record]:
    if kind == "prodigy":
        values = list(_accepted(values, remarks))
    parsed = [_parse(place, value, kind, remarks) for place, value in values]
    # CMeEE's second version made its ends exclusive, as its quotes show.
    quoted = [m for record in parsed for m in record.mentions if m.quote]
    exclusive = (
        kind == "cmeee" and quoted and all(len(m.quote or "") == m.end - m.start for m in quoted)
    )
    extra = int(SPAN_FORMATS[kind].inclusive_end and not exclusive)
    by_id = kind == "doccano" or _links_name_ids(parsed)
    records = []
    for record in parsed:
        place, value, text, mentions, _, _ = record
        mentions = [m._replace(end=m.end + extra) for m in mentions]
        relations = _relations(record, mentions, by_id, remarks)
        guess = value.get(GUESS_KEY) if kind == "doccano" else None
        unchanged = isinstance(guess, str) and fingerprint(mentions, relations) in guess
        records.append(Record(place, text, mentions, relations, unchanged))
    if kind != "canonical" or by_id:  # Their ids are there for relations to name.
        return records
    return with_ids(records, [record.ids for record in parsed], remarks)


def counts_tokens(values: Sequence[Placed]) -> bool:
    """With both `text` and `tokens`, offsets count tokens if as characters they would cut them."""
    cut = spans = 0
    within = True
    for place, value in values[:1000]:
        tokens = value.get("tokens") if isinstance(value, dict) and "entities" in value else None
        if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
            return False
        edges = {0, *accumulate(map(_visible, tokens))}
        record = _parse(place, value, "canonical", Remarks())
        text = str(record.text)
        for m in record.mentions[:20]:
            spans += 1
            within &= m.end <= len(tokens)
            on_edges = {_visible(text[: m.start]), _visible(text[: m.end])} <= edges
            cut += not (fits_quote(text, m) if m.quote else on_edges)
    return cut > 0 if within else 2 * cut > spans


def _visible(text: str) -> int:
    return len("".join(text.split()))


def _accepted(values: Sequence[Placed], remarks: Remarks) -> Iterator[Placed]:
    """Prodigy's tasks. One with no entities has no `spans`."""
    for place, value in values:
        if not isinstance(value, dict):
            yield place, value
        elif value.get("_view_id") == "ner":
            raise RelookError(
                f"{place}: a yes or no to one span does not say what else the text holds. "
                "Complete the dataset with Prodigy's ner.silver-to-gold."
            )
        elif "answer" not in value:
            yield place, value
        elif as_shape(_Answer, value, place).answer == "accept":
            yield place, {"spans": []} | value
        else:
            remarks.add(place, "a task that was rejected or ignored is left out.")


def _parse(place: str, value: Any, kind: str, remarks: Remarks) -> _Parsed:
    keys, has_tokens, _ = SPAN_FORMATS[kind]
    text = (as_shape(_Tokens, value, place) if has_tokens else as_shape(_Text, value, place)).text
    given = [value[key] for key in keys if key in value]
    if not given:
        raise RelookError(f"{place}: {keys[0]} is missing. Add it.")
    items = next(filter(None, given), given[0])
    if kind == "cluener":
        items = _cluener_spans(as_shape(_Cluener, value, place))
    if not isinstance(items, list):
        raise RelookError(f"{place}: the spans are {repr(items)[:60]}, not a list. Correct them.")
    mentions, ids = [], []
    joined = text if isinstance(text, str) else " ".join(text)
    for item in map(_with_keys, items):
        if isinstance(item, str):
            raise RelookError(
                f"{place}: {item[:60]!r} is a class of the whole text, not a span. Export a "
                "project that marks entities."
            )
        span = as_shape(_Span, item, place)
        if isinstance(span.label, int):
            remarks.add(place, "labels are ids. For their names, export as JSONL (Text label).")
        quote = _quote(item, joined)
        if kind == "prodigy" and quote is None:
            with suppress(LookupError, TypeError):  # Its spans name their tokens too.
                first, last = (value["tokens"][item[key]] for key in ("token_start", "token_end"))
                quote = str(text)[first["start"] : last["end"]]
        mentions.append(Mention(span.start, span.end, str(span.label), quote, as_id(span.kb_id)))
        ids.append(span.id if isinstance(span.id, int | float | str) else None)
    links = as_shape(_Links, value, place).relations or []
    return _Parsed(place, value, text, mentions, ids, links)


def _quote(span: dict[str, Any], text: str) -> str | None:
    sure = [span.get(key) for key in _QUOTE_KEYS]
    has_label = not span.keys().isdisjoint(("label", "type", "entity_type", "entity_group", "tag"))
    doubtful = [span.get(key) for key in _DOUBTFUL_QUOTE_KEYS if has_label]
    quotes = [*sure, *(quote for quote in doubtful if isinstance(quote, str) and quote in text)]
    return next((quote for quote in quotes if quote and isinstance(quote, str)), None)


def _with_keys(span: Any) -> Any:
    """A span may be [start, end, label], with an id before that or a quote after it."""
    if isinstance(span, dict):
        return {key.lower(): field for key, field in span.items()} | span
    if not isinstance(span, list) or len(span) not in (3, 4):
        return span
    has_id = len(span) == 4 and isinstance(span[2], int)
    return dict(zip(("id", "start", "end", "label", "value")[not has_id :], span, strict=False))


class _Cluener(BaseModel):
    label: dict[str, dict[str, list[tuple[int, int]]]]


def _cluener_spans(record: _Cluener) -> list[dict[str, Any]]:
    return [
        {"start": start, "end": end, "label": label, "text": quote}
        for label, names in record.label.items()
        for quote, spans in names.items()
        for start, end in spans
    ]


def _links_name_ids(records: Sequence[_Parsed]) -> bool:
    """Relations name entities by their ids where they can, and else by their positions."""
    ends = [
        (end, ids, len(record.ids))
        for record in records
        for ids in [set(record.ids)]
        for link in record.links
        for end in (link.head, link.tail)
        if not isinstance(end, _End)
    ]
    if all(end in range(count) for end, _, count in ends):
        return bool(ends) and all(end in ids for end, ids, _ in ends)
    return any(end in ids for end, ids, _ in ends)


def _relations(
    record: _Parsed, mentions: Sequence[Mention], by_id: bool, remarks: Remarks
) -> list[Relation]:
    names = record.ids if by_id else range(len(mentions))
    numbers: dict[Any, int] = {name: number for number, name in enumerate(names)}
    if by_id and record.links and len(numbers) < len(mentions):
        raise RelookError(f"{record.place}: two entities share an id. Give each its own.")
    numbers |= {(m.start, m.end): number for number, m in enumerate(mentions)}
    links = []
    for number, link in enumerate(record.links):
        ends = [link.head, link.tail]
        if any(isinstance(end, _End) and not end.label for end in ends):
            remarks.add(record.place, "a relation to a token outside any entity is left out.")
            continue
        head, tail = ((end.start, end.end) if isinstance(end, _End) else end for end in ends)
        links.append((number if link.id is None else link.id, head, tail, link.label))
    return link_by_id(links, numbers, record.place)
