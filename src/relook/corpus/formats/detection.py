"""A corpus file's format, from its content."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from relook.corpus.formats.aste import ASTE_LINE
from relook.corpus.records import Remarks
from relook.corpus.tagging import is_tag
from relook.errors import RelookError
from relook.json_lines import Placed
from relook.settings import CorpusFormat


def is_labelled(lines: Sequence[str]) -> bool:
    """Whether lines that could be plain text are a corpus: nearly all end in tags, with an O."""
    filled = [line for line in lines if line.strip() and not line.startswith(("# ", "-DOCSTART-"))]
    if any(map(ASTE_LINE.fullmatch, filled)):
        return True
    rows = [re.split(r"[\s,;|\x02]+", line.strip()) for line in filled]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    columns = zip(*(cells[1:] for cells in rows if len(cells) == width), strict=True)
    return any("O" in cells and sum(map(is_tag, cells)) > 0.6 * len(rows) for cells in columns)


def json_format(values: Sequence[Placed], remarks: Remarks, setting: str) -> CorpusFormat:
    """The first record that shows a format settles it. Unlabelled ones may fit several."""
    records = [value for _, value in values if isinstance(value, dict)]
    shown = next(filter(None, map(_shown_format, records)), None)
    # Predictions keep their input's keys, so `entities` must win over gold labels beside it.
    if all(map(_is_canonical, records)):
        if shown not in (None, "canonical") and not any(record["entities"] for record in records):
            remarks.add(
                values[0][0], f"`entities` is read, and is empty. For {shown}, set {setting}."
            )
        return "canonical"
    if shown or "entities" in records[0]:
        return shown or "canonical"
    raise RelookError(
        f"{values[0][0]}: no labels in a known format (keys: {', '.join(list(records[0])[:10])}). "
        f"Write `text` and `entities` on each line, or set {setting}."
    )


def _is_canonical(record: dict[str, Any]) -> bool:
    entities = record.get("entities")
    if "text" not in record or not isinstance(entities, list):
        return False
    return all(isinstance(e, dict) and {"start", "label"} <= e.keys() for e in entities)


def _shown_format(record: dict[str, Any]) -> CorpusFormat | None:
    if (isinstance(record.get("data"), dict) and "text" not in record) or "annotation_id" in record:
        return "label-studio"
    entities = record.get("entities")
    if entities and _is_canonical(record):
        return "canonical"
    if "tokens" in record:
        if "entity_mentions" in record:
            return "genia"
        if record.keys() & {"ner_tags", "tags", "labels"}:
            return "tokens"
        return "spert" if entities or (entities == [] and "text" not in record) else None
    if isinstance(record.get("label"), dict):
        return "cluener"
    firsts = [field[0] for field in record.values() if isinstance(field, list) and field]
    if any(isinstance(item, dict) and {"start", "labels"} <= item.keys() for item in firsts):
        return "label-studio"
    if isinstance(entities, list) and entities:
        is_ours = isinstance(entities[0], dict) and "start_offset" not in entities[0]
        return "canonical" if is_ours else "doccano"
    is_doccano = any(
        isinstance(record.get(key), list) for key in ("label", "labels", "annotations")
    )
    return "doccano" if is_doccano else None
