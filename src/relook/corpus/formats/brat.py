"""brat standoff: a .txt and a .ann file for each document."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from relook.chunks import MAX_TEXT_CHARACTERS, size_problem
from relook.corpus.annotations import Mention, Record, Remarks, link_by_id
from relook.corpus.formats.detection import refuse_unread
from relook.corpus.source import Source
from relook.errors import RelookError
from relook.lines import TextFile, line_error, read_lines

_SPAN = re.compile(r"(T\S*)\s+(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\s(.*))?")
_RELATION = re.compile(r"(R\S*)\s+(\S+) [^\s:]+:(\S+) [^\s:]+:(\S+)\s*")
_EVENT = re.compile(r"(E\d+|\*)\s|R.*:E\d+\b")  # Also a relation to one.
_TRIGGER = re.compile(r"E\d+\s+[^\s:]+:(T\S*)")
# Attributes, modifiers, normalisations and notes say nothing of spans or relations.
_IGNORED = re.compile(r"[AMN]\d*\s|#|\s*$")


def read_brat(path: Path, source: Source) -> Iterator[Record]:
    """A folder, in file-name order, or one .ann file."""
    encoding, remarks, setting = (
        source.settings.encoding,
        source.remarks,
        source.setting("encoding"),
    )
    files = sorted(path.rglob("[!.]*.ann")) if path.is_dir() else [path]
    if not files:
        raise RelookError(f"{path}: a folder with no brat .ann files. Name a corpus file instead.")
    for text in sorted(path.rglob("[!.]*.txt")):
        if not text.with_suffix(".ann").exists():
            remarks.add(str(text), "a text with no .ann file is left out.")
    for file in files:
        yield _document(file, encoding, remarks, setting)


def _document(file: Path, encoding: str, remarks: Remarks, setting: str) -> Record:
    lines = list(read_lines(file, encoding, setting))
    if lines and not re.match(r"[TREAMN#*]\S*\s", lines[0][1]):
        refuse_unread(lines, str(file))
    text_file = TextFile(file.with_suffix(".txt"), encoding, setting)
    if problem := size_problem(text := text_file.start(MAX_TEXT_CHARACTERS + 1)):
        raise RelookError(f"{text_file}: {problem}")
    triggers = {match[1] for _, line in lines if (match := _TRIGGER.match(line))}
    mentions: list[Mention] = []
    numbers, links = {}, []
    for number, line in lines:
        span, link = _SPAN.fullmatch(line), _RELATION.fullmatch(line)
        named = {span[1]} if span else {link[3], link[4]} if link else set()
        if _EVENT.match(line) or named & triggers:
            remark = "events, with their triggers, and equivalences are left out."
            remarks.add(f"{file}, line {number}", remark)
        elif span:
            numbers[span[1]] = len(mentions)
            mentions.append(_mention(span, text, f"{file}, line {number}"))
        elif link:
            links.append((link[1], link[3], link[4], link[2]))
        elif not _IGNORED.match(line):
            raise line_error(
                file, number, "not a brat annotation, such as `T1 PER 0 4 Feld`. Correct it."
            )
    if text.startswith("\ufeff"):  # It may have been there, and counted, when the spans were made.
        if mentions and all(text[m.start : m.end] == m.quote for m in mentions):
            mentions = [m._replace(start=m.start - 1, end=m.end - 1) for m in mentions]
        text = text[1:]
    return Record(str(file), text, mentions, link_by_id(links, numbers, str(file)))


def _mention(span: re.Match[str], text: str, place: str) -> Mention:
    """brat cuts a mention at a line break. Fragments with words between them are not one span."""
    fragments = sorted([int(edge) for edge in part.split()] for part in span[3].split(";"))
    gaps = [(left[1], right[0]) for left, right in pairwise(fragments)]
    countings = (text, text.replace("\r\n", "\n")) if gaps else (text,)
    if all(any(counted[start:end].strip() for start, end in gaps) for counted in countings):
        raise RelookError(
            f"{place}: {span[1]} is discontinuous ({span[3]}) and cannot be one span. "
            "Make it one span, or several entities."
        )
    return Mention(fragments[0][0], fragments[-1][1], span[2], span[4] or None)
