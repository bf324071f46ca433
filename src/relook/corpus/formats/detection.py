"""A corpus file's format, from its content."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from relook.corpus.formats.aste import ASTE_LINE
from relook.corpus.formats.pubtator import PUBTATOR_TITLE
from relook.corpus.formats.rows import split_rows, usual_rows
from relook.corpus.formats.span_table import find_separator
from relook.corpus.formats.spans import counts_tokens
from relook.corpus.formats.tag_lists import TAG_KEYS, TOKEN_KEYS, split_tags
from relook.corpus.source import Source
from relook.corpus.tagging import is_tag, shows_tag
from relook.errors import RelookError
from relook.json_lines import Placed
from relook.lines import Line, line_error, without_ends
from relook.settings import CorpusFormat, ReadingSettings

Opening = Sequence[Line]

_WRITE_JSON = "Write `text` and `entities` on each line"
_WEBANNO = "#FORMAT=WebAnno"
# How a file that is not read opens, what it is, and the remedy.
_UNREAD = {
    _WEBANNO: ("WebAnno TSV", "Export CoNLL 2002 instead"),
    r"\s*<(\?xml|!DOCTYPE|[\w:]+( [\w:]+=[^>]*)?>(\s*$|<))": (
        "XML or HTML",
        f"Export CoNLL 2002 or brat instead. Or: {_WRITE_JSON}",
    ),
    r".*\[[@$][^]#]+#[^]*]+\*\]": ("YEDDA's inline marks (not brat)", "Export BIO or BMES"),
}


def refuse_unread(opening: Opening, path: str) -> None:
    for number, line in opening[:1]:
        for pattern, (name, remedy) in _UNREAD.items():
            if re.match(pattern, line[:1000]):
                problem = f"the file is {name}, which is not read. {remedy}."
                raise line_error(path, number, problem)


def line_format(opening: Opening) -> CorpusFormat:
    if any(ASTE_LINE.fullmatch(line) for _, line in opening):
        return "aste"
    return "pubtator" if any(PUBTATOR_TITLE.fullmatch(line) for _, line in opening) else "columns"


def is_labelled(opening: Opening) -> bool:
    """Whether lines that could be plain text are a corpus: most have tags, and some tag is O."""
    if find_separator(opening[:20], ReadingSettings()):
        return True
    opening = list(without_ends(opening))
    if line_format(opening) != "columns" or any(_WEBANNO in line for _, line in opening[:1]):
        return True
    rows: list[list[str]] = []
    with suppress(RelookError):
        rows.extend(cells for _, cells in split_rows(iter(opening), ""))
    rows = [cells for cells in rows if cells and not cells[0].startswith(("#", "-DOCSTART-"))]
    columns = list(zip(*usual_rows(rows), strict=True))
    # A Portuguese sentence may open with O.
    tags_may_lead = len(columns) > 1 and any("\t" in line for _, line in opening)
    return any(
        len(column) > 0.6 * len(rows)
        and _are_tags([t for cell in column for t in split_tags(cell)])
        for column in columns[not tags_may_lead :]
    )


def _are_tags(words: Sequence[str]) -> bool:
    """A list of aircraft has no O, and a line about a blood type is alone."""
    outside = sum(word.upper() in ("O", "0", "OTHER") for word in words)
    inside = sum(len(word) > 1 and is_tag(word) for word in words)
    if inside:
        return outside > 0 and 2 * (outside + inside) > len(words)
    return len(words) > 2 and 2 * (words.count("O") + words.count("OTHER")) > len(words)


def is_corpus_record(value: Any) -> bool:
    """For prediction, a record with a `text` is read as it is, so that its other keys are kept."""
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        return False
    records = [record for _, record in as_records([("", value)]) if isinstance(record, dict)]
    return any(shown_format(record) or "entities" in record for record in records)


def as_records(values: Sequence[Placed]) -> list[Placed]:
    """spaCy's pairs become objects, also from inside NER Annotator's export. Keys lose case."""
    if len(values) == 1 and isinstance(whole := values[0][1], dict) and "classes" in whole:
        pairs = whole.get("annotations")
        if isinstance(pairs, list):  # It writes null for a text that nobody has reached.
            values = [(f"{values[0][0]}, text {n}", p) for n, p in enumerate(pairs, 1) if p]
    records = []
    for place, value in values:
        match value:
            case [str(text), dict(labels)]:
                value = {"entities": []} | labels | {"text": text}
            case dict():
                value = {key.lower(): field for key, field in value.items()} | value
        records.append((place, value))
    return records


def json_format(values: Sequence[Placed], source: Source) -> CorpusFormat:
    """The first record that shows a format settles it. Unlabelled ones may fit several."""
    records = [value for _, value in values if isinstance(value, dict)]
    setting = source.setting("format")
    shown = next(filter(None, map(shown_format, records)), None)
    if len(values) == 1 and any(
        isinstance(v, dict) and "0" in v for r in records for v in r.values()
    ):
        raise RelookError(
            f"{source.name}: the JSON holds columns, not records. From pandas, save it with "
            '`to_json(path, orient="records", lines=True)`.'
        )
    # Predictions keep their input's keys, so `entities` must win over gold labels beside it.
    if all(map(_is_canonical, records)):
        if shown not in (None, "canonical") and not any(record["entities"] for record in records):
            source.remarks.add(
                values[0][0], f"`entities` is read, and is empty. For {shown}, set {setting}."
            )
        return "spert" if counts_tokens(values) else "canonical"
    if shown == "spacy" and counts_tokens(values):
        return "spert"
    if shown or "entities" in records[0]:
        return shown or "canonical"
    raise RelookError(
        f"{values[0][0]}: no labels in a known format (keys: {', '.join(list(records[0])[:10])}). "
        f"{_WRITE_JSON}, or set {setting}."
    )


def _is_canonical(record: dict[str, Any]) -> bool:
    entities = record.get("entities")
    if not isinstance(record.get("text"), str) or not isinstance(entities, list):
        return False
    return all(isinstance(e, dict) and "start" in e and "labels" not in e for e in entities)


def shown_format(record: dict[str, Any]) -> CorpusFormat | None:
    lists = {key: field for key, field in record.items() if isinstance(field, list)}
    firsts = {key: field[0] for key, field in lists.items() if field}
    has_tokens = any(isinstance(firsts.get(key), str) for key in TOKEN_KEYS)
    has_tags = _has_tags(record, has_tokens)
    span = firsts.get("entities")
    span_keys = span.keys() if isinstance(span, dict) else ()
    has_id = isinstance(span, list) and len(span) == 4 and isinstance(span[2], int)
    keys = [item.keys() for item in firsts.values() if isinstance(item, dict)]
    signs: list[tuple[CorpusFormat, object]] = [
        ("label-studio", isinstance(record.get("data"), dict) and "text" not in record),
        ("label-studio", "annotation_id" in record or any({"start", "labels"} <= k for k in keys)),
        ("canonical", span and _is_canonical(record)),
        ("duie", "spo_list" in record),
        ("genia", has_tokens and "entity_mentions" in record),
        ("tokens", has_tags),
        ("gliner", "tokenized_text" in record and "ner" in firsts),
        ("prodigy", record.get("answer") in ("accept", "reject", "ignore")),
        ("prodigy", "spans" in firsts and not has_tokens),
        ("cmeee", "start_idx" in span_keys),
        ("doccano", "start_offset" in span_keys or has_id),
        ("spert", has_tokens and "entities" in record and not isinstance(record.get("text"), str)),
        ("spacy", isinstance(span, list) or "ents" in record),
        ("canonical", span),
        ("cluener", isinstance(record.get("label"), dict)),
        ("doccano", not has_tokens and lists.keys() & {"label", "labels", "annotations"}),
    ]
    return next((kind for kind, sign in signs if sign), None)


def _has_tags(record: dict[str, Any], has_tokens: bool) -> bool:
    tags = next((record[key] for key in TAG_KEYS if record.get(key)), None)
    tags = tags.split() if isinstance(tags, str) and " " in tags else tags
    if not isinstance(tags, list) or not all(isinstance(tag, str | int) for tag in tags):
        return False
    return has_tokens or any(shows_tag(str(tag)) for tag in tags)
