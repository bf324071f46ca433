"""Hugging Face's `datasets` stores classes as numbers, and their names in Parquet's metadata."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any


def with_class_names(records: Iterable[Any], metadata: dict[bytes, bytes]) -> Iterator[Any]:
    features = None
    with suppress(LookupError, TypeError, ValueError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
    return (_named(record, features) for record in records)


def _named(value: Any, feature: Any) -> Any:
    """`datasets` describes a list as [feature] or as {"feature": feature}."""
    feature = feature[0] if isinstance(feature, list) and feature else feature
    if not isinstance(feature, dict):
        return value
    if "feature" in feature:
        return _named(value, feature["feature"])
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    if isinstance(value, dict):
        return {key: _named(item, feature.get(key)) for key, item in value.items()}
    names = feature.get("names")
    return names[value] if isinstance(names, list) and value in range(len(names)) else value
