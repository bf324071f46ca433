"""Any supported corpus to documents."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from relook.corpus.formats.aste import ASTE_LINE, read_aste
from relook.corpus.formats.brat import read_brat
from relook.corpus.formats.character_json import read_canonical, read_cluener, read_doccano
from relook.corpus.formats.columns import read_columns
from relook.corpus.formats.detection import json_format
from relook.corpus.formats.label_studio import read_label_studio
from relook.corpus.formats.token_json import read_token_spans, read_token_tags
from relook.corpus.offsets import settle_offsets
from relook.corpus.records import Record, Remarks, to_document
from relook.corpus.tokens import choose_joint, join_tokens
from relook.document import Document
from relook.errors import RelookError
from relook.json_lines import Placed, holds_json, json_values
from relook.lines import read_lines, unpacked_size
from relook.settings import CorpusFormat, ReadingSettings, setting_name

# Once unpacked. A corpus is held in memory.
MAX_CORPUS_BYTES = 500_000_000


class Corpus(NamedTuple):
    format: CorpusFormat
    documents: list[Document]


def read_corpus(
    path: Path,
    settings: ReadingSettings,
    setting: str = "data.{}",
    lines: Iterable[tuple[int, str]] | None = None,
) -> Corpus:
    """`setting` is a template for how the user names an option. `lines` are the file's, if open."""
    remarks = Remarks()
    files = [*path.rglob("*.txt"), *path.rglob("*.ann")] if path.is_dir() else [path]
    _check_size(sum(unpacked_size(file, MAX_CORPUS_BYTES) for file in files), path)
    kind, records = _read_records(path, lines, settings, remarks, setting)
    if not records:
        remarks.show()
        raise RelookError(f"{path}: there are no labelled texts in it. Check the file.")
    if isinstance(records[0].text, list):
        joint = choose_joint(record.text for record in records)
        texts = [join_tokens(r.text, r.mentions, joint, r.place) for r in records]
    else:
        # Our own format leaves no doubt about its offsets.
        unit = (
            "code-points" if (kind, settings.offsets) == ("canonical", "auto") else settings.offsets
        )
        settled = settle_offsets(records, unit, remarks, setting_name(setting, "offsets"))
        texts = [(str(r.text), mentions) for r, mentions in zip(records, settled, strict=True)]
    documents = [to_document(r, *text, remarks) for r, text in zip(records, texts, strict=True)]
    remarks.show()
    return Corpus(kind, documents)


def _read_records(
    path: Path,
    lines: Iterable[tuple[int, str]] | None,
    settings: ReadingSettings,
    remarks: Remarks,
    setting: str,
) -> tuple[CorpusFormat, list[Record]]:
    kind, encoding_setting = settings.format, setting_name(setting, "encoding")
    if kind == "brat" or (kind == "auto" and (path.is_dir() or path.suffix == ".ann")):
        return "brat", list(read_brat(path, settings.encoding, remarks, encoding_setting))
    rest = _within_limit(lines or read_lines(path, settings.encoding, encoding_setting), path)
    opening = list(islice(dropwhile(lambda numbered: not numbered[1].strip(), rest), 10))
    lines = chain(opening, rest)
    if kind == "auto" and not holds_json(opening, path):
        kind = "aste" if any(ASTE_LINE.fullmatch(line) for _, line in opening) else "columns"
    if kind == "aste":
        return kind, list(read_aste(lines, path))
    if kind == "columns":
        return kind, read_columns(lines, path, settings, remarks, setting)
    values = json_values(lines, path)
    if kind == "auto":
        kind = json_format(values, remarks, setting_name(setting, "format"))
    readers: dict[str, Callable[[Iterable[Placed], Remarks], Iterator[Record]]] = {
        "canonical": read_canonical,
        "doccano": read_doccano,
        "cluener": read_cluener,
        "label-studio": read_label_studio,
        "spert": read_token_spans,
        "genia": read_token_spans,
        "tokens": partial(
            read_token_tags,
            names=settings.tag_names or [],
            setting=setting_name(setting, "tag_names"),
        ),
    }
    return kind, list(readers[kind](values, remarks))


def _within_limit(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[tuple[int, str]]:
    """A pipe's size is not known beforehand."""
    size = 0
    for number, line in lines:
        _check_size(size := size + len(line) + 1, path)
        yield number, line


def _check_size(size: int, path: Path) -> None:
    if size > MAX_CORPUS_BYTES:
        raise RelookError(
            f"{path}: over the limit of {MAX_CORPUS_BYTES:,} bytes for a corpus. Use a part of it."
        )
