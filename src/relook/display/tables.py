"""Documents as pandas tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from relook.document import Document, Entity
from relook.errors import RelookError

if TYPE_CHECKING:
    from pandas import DataFrame

_MENTION = {"start": "int64", "end": "int64", "label": "str", "text": "str"}
_LINK = ("id", "name")
_ENDS = ("head_", "tail_")
_COLUMNS = {
    "entities": {"document": "int64", **_MENTION, "score": "float64"},
    "relations": {
        "document": "int64",
        "label": "str",
        "score": "float64",
        **{end + name: kind for end in _ENDS for name, kind in _MENTION.items()},
    },
}
# As in JSON, these appear only when set.
_OPTIONAL = [*(end + name for end in ("", *_ENDS) for name in _LINK), "fallback"]
_NULLABLE = {"int64": "Int64", "str": "string", "float64": "float64"}


def to_dataframe(
    documents: Iterable[Document] | Document, rows: Literal["entities", "relations"] = "entities"
) -> "DataFrame":
    """A row for each entity, or for each relation. `document` counts the documents from 0.

    A document with a `fallback` and nothing found gets a row of its own, so that outages show.
    """
    from pandas import DataFrame  # Slow to import.

    if rows not in _COLUMNS:
        raise RelookError(f"rows is {rows!r}. Choose 'entities' or 'relations'.")
    records, kinds = [], _COLUMNS[rows]
    for number, document in enumerate(
        [documents] if isinstance(documents, Document) else documents
    ):
        found = _entities(document) if rows == "entities" else _relations(document)
        if document.fallback and not found:
            found, kinds = [{}], {name: _NULLABLE[kind] for name, kind in _COLUMNS[rows].items()}
        shared = {"document": number, "fallback": document.fallback}
        records += [
            {name: storable(v) if isinstance(v, str) else v for name, v in (row | shared).items()}
            for row in found
        ]
    optional = [name for name in _OPTIONAL if any(row.get(name) is not None for row in records)]
    return DataFrame(records, columns=[*kinds, *optional]).astype(kinds)


def storable(text: str) -> str:
    """pandas and Arrow keep strings as UTF-8, which cannot hold a lone surrogate."""
    return text.encode("utf-8", "backslashreplace").decode()


def _entities(document: Document) -> list[dict[str, Any]]:
    return [_mention(entity) | {"score": entity.score} for entity in document.entities]


def _relations(document: Document) -> list[dict[str, Any]]:
    return [
        {"label": link.label, "score": link.score}
        | _mention(document.entities[link.head], "head_")
        | _mention(document.entities[link.tail], "tail_")
        for link in document.relations
    ]


def _mention(entity: Entity, prefix: str = "") -> dict[str, Any]:
    return {prefix + name: getattr(entity, name) for name in (*_MENTION, *_LINK)}
