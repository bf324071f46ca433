"""Documents as pandas tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from relook.document import Document
from relook.errors import RelookError

if TYPE_CHECKING:
    from pandas import DataFrame

_MENTION = {"start": "int64", "end": "int64", "label": "str", "text": "str"}
_COLUMNS = {
    "entities": {"document": "int64", **_MENTION, "score": "float64"},
    "relations": {
        "document": "int64",
        "label": "str",
        "score": "float64",
        **{f"{end}_{name}": kind for end in ("head", "tail") for name, kind in _MENTION.items()},
    },
}


def to_dataframe(
    documents: Iterable[Document] | Document, rows: Literal["entities", "relations"] = "entities"
) -> "DataFrame":
    """A row for each entity, or for each relation. `document` counts the documents from 0."""
    from pandas import DataFrame  # Slow to import.

    if rows not in _COLUMNS:
        raise RelookError(f"rows is {rows!r}. Choose 'entities' or 'relations'.")
    records = []
    for number, document in enumerate(
        [documents] if isinstance(documents, Document) else documents
    ):
        mentions = [(e.start, e.end, e.label, _storable(e.text)) for e in document.entities]
        if rows == "entities":
            scored = zip(mentions, document.entities, strict=True)
            records += [(number, *mention, entity.score) for mention, entity in scored]
        else:
            records += [
                (number, link.label, link.score, *mentions[link.head], *mentions[link.tail])  # type: ignore[misc]
                for link in document.relations
            ]
    return DataFrame(records, columns=list(_COLUMNS[rows])).astype(_COLUMNS[rows])


def _storable(text: str) -> str:
    """pandas keeps strings as UTF-8, which cannot hold a lone surrogate."""
    return text.encode("utf-8", "backslashreplace").decode()
