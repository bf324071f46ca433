"""PubTator: a title line, an abstract line, then a line for each mention."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from relook.corpus.annotations import Mention, Record, Remarks
from relook.corpus.source import Source
from relook.lines import Line

PUBTATOR_TITLE = re.compile(r"[^\s|]+\|t\|.*")
_PASSAGE = re.compile(r"[^\s|]+\|[ta]\|(.*)")
_MENTION = re.compile(r"\S+\t(\d{1,9})\t(\d{1,9})\t([^\t]*)\t([^\t]+)(?:\t([^\t]*).*)?")
_RELATION = re.compile(r"\S+\t[^\d\t][^\t]*\t[^\t]+\t.+")


def read_pubtator(lines: Iterable[Line], source: Source) -> Iterator[Record]:
    remarks = source.remarks
    filled = ((number, line) for number, line in lines if line.strip())
    for _, group in groupby(filled, key=lambda numbered: re.split("[|\t]", numbered[1])[0]):
        document = list(group)
        passages: list[str] = []
        mentions = []
        for number, line in document:
            place = source.at(number)
            if passage := _PASSAGE.fullmatch(line):
                passages.append(passage[1])
            elif passages and (found := _MENTION.fullmatch(line)):
                start, end, quote, label, ids = found.groups("")
                mentions.append(
                    Mention(int(start), int(end), label, quote, _id(ids, place, remarks))
                )
            elif passages and _RELATION.fullmatch(line):
                remarks.add(place, "a relation between ids, not mentions, is left out.")
            else:
                problem = "not a title, an abstract or a mention of the title above. Correct it."
                raise source.error(number, problem)
        yield Record(source.at(document[0][0]), " ".join(filter(None, passages)), mentions)


def _id(ids: str, place: str, remarks: Remarks) -> str | None:
    if re.search("[|+;,]", ids):
        remarks.add(place, "a mention with several ids is kept without one.")
        return None
    return None if ids.strip() in ("", "-", "-1") else ids.strip()
