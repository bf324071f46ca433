"""Parquet with lists, such as Hugging Face's `datasets` writes, as records."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.json_lines import Placed


def parquet_values(path: Path) -> list[Placed] | None:
    """None for a flat table, or what is no Parquet file. Class numbers become their names."""
    from pyarrow import ArrowException, parquet, types

    try:
        schema = parquet.read_schema(path)
    except (ArrowException, OSError):
        return None
    if not any(map(types.is_nested, schema.types)):
        return None
    features = None
    with suppress(LookupError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
    try:
        records = parquet.ParquetFile(path).read().to_pylist()
    except (ArrowException, OSError, ValueError) as error:
        raise RelookError(f"{path}: a damaged Parquet file. Write it again.") from error
    return [(f"{path}, row {n}", _named(record, features)) for n, record in enumerate(records, 1)]


def stored_size(path: Path) -> int:
    """The bytes of a Parquet file once unpacked, or 0 for any other."""
    from pyarrow import ArrowException, parquet

    with suppress(ArrowException, OSError):
        about = parquet.read_metadata(path)
        return sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
    return 0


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
