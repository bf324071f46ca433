"""The files that Relook writes for itself. Users' files are read in `lines.py`."""

import ctypes
import json
import shutil
import sys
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
        if not file.tell():  # DVC would warn of an empty file at each stage.
            file.write("\n")


def read_records(path: Path) -> Iterator[Any]:
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, filter(str.strip, file))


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
    folder = folder.resolve()
    draft, aside = (folder.with_name(f".{folder.name}.{kind}") for kind in ("draft", "old"))

    def tidy() -> None:
        if aside.is_dir() and not folder.exists():
            aside.rename(folder)
        for leftover in (draft, aside):
            shutil.rmtree(leftover, ignore_errors=True)

    tidy()  # After a process that was killed.
    draft.mkdir(parents=True)
    try:
        yield draft
        if not folder.is_dir():
            draft.rename(folder)
        elif not _exchange(draft, folder):
            folder.rename(aside)
            draft.rename(folder)
    finally:
        tidy()


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. False where the file system cannot, as NFS cannot."""
    if sys.platform == "win32":
        return False
    libc, here, swap = ctypes.CDLL(None), -100, 2  # AT_FDCWD; RENAME_EXCHANGE and RENAME_SWAP.
    if hasattr(libc, "renameat2"):  # Linux
        return not libc.renameat2(here, bytes(one), here, bytes(other), swap)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(bytes(one), bytes(other), swap)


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
