"""The files that Relook writes for itself. Users' files are read in `lines.py`."""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from relook.document import Document, Entity, Explanation, Hit, Relation


def to_json(value: Any, indent: int | None = None) -> str:
    """Readable JSON. Lone surrogates, which UTF-8 cannot hold, become JSON escapes."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(to_json(value, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_records(path: Path, records: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(to_json(record) + "\n" for record in records)


def read_records(path: Path) -> Iterator[Any]:
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def read_documents(path: Path) -> list[Document]:
    """A corpus that `prepare` has already checked."""
    return list(map(document_from, read_records(path)))


def document_from(record: dict[str, Any]) -> Document:
    """What `Document.to_dict` wrote."""
    text = record["text"]
    return Document(
        text,
        [Entity(**{"text": text[e["start"] : e["end"]], **e}) for e in record["entities"]],
        [Relation(**relation) for relation in record.get("relations", [])],
        record.get("fallback"),
        list(map(_explanation_from, record["explanations"])) if "explanations" in record else None,
    )


def _explanation_from(record: dict[str, Any]) -> Explanation:
    kinds = {"first": Entity, "rivals": Entity, "facts": Hit, "final": Entity}
    lists: dict[str, Any] = {
        name: [kind(**item) for item in record[name]] for name, kind in kinds.items()
    }
    return Explanation(**record | lists)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft folder that takes the place of `folder` only if the block succeeds."""
    draft = folder.with_name(f".{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def replacing_file(file: Path) -> Iterator[Path]:
    """A draft that takes the place of `file` in one step, so that no reader finds half of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{uuid.uuid4().hex}")
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
