"""A corpus file's format, from its content."""

from collections.abc import Sequence
from typing import Any

from relook.errors import RelookError
from relook.json_lines import Placed
from relook.settings import CorpusFormat


def json_format(values: Sequence[Placed], setting: str) -> CorpusFormat:
    """The first record that shows a format settles it. Unlabelled ones may fit several."""
    for _, value in values:
        if isinstance(value, dict) and (found := _shown_format(value)):
            return found
    if not values or (isinstance(values[0][1], dict) and "entities" in values[0][1]):
        return "canonical"
    place, first = values[0]
    keys = ", ".join(list(first)[:10]) if isinstance(first, dict) else ""
    raise RelookError(
        f"{place}: no labels in a known format (keys: {keys or 'none'}). "
        f"Write `text` and `entities` on each line, or set {setting}."
    )


def _shown_format(record: dict[str, Any]) -> CorpusFormat | None:
    if isinstance(record.get("data"), dict) or "annotation_id" in record:
        return "label-studio"
    entities = record.get("entities")
    entity = entities[0] if isinstance(entities, list) and entities else None
    if isinstance(entity, dict) and {"start", "label"} <= entity.keys() and "text" in record:
        return "canonical"
    if "tokens" in record:
        if "entity_mentions" in record:
            return "genia"
        if record.keys() & {"ner_tags", "tags", "labels"}:
            return "tokens"
        return "spert" if entity is not None or (entities == [] and "text" not in record) else None
    if isinstance(record.get("label"), dict):
        return "cluener"
    firsts = [field[0] for field in record.values() if isinstance(field, list) and field]
    if any(isinstance(item, dict) and {"start", "labels"} <= item.keys() for item in firsts):
        return "label-studio"
    if entity is not None:
        return (
            "canonical" if isinstance(entity, dict) and "start_offset" not in entity else "doccano"
        )
    is_doccano = any(
        isinstance(record.get(key), list) for key in ("label", "labels", "annotations")
    )
    return "doccano" if is_doccano else None
