"""ASTE-Data-V2: `sentence####[([aspect tokens], [opinion tokens], 'POS'), ...]`."""

import re
from collections.abc import Iterable, Iterator

from pydantic import RootModel

from relook.corpus.annotations import Mention, Record
from relook.corpus.source import Source
from relook.document import Relation
from relook.errors import RelookError
from relook.json_lines import as_shape, parse_json
from relook.lines import Line

ASTE_LINE = re.compile(r"(.*)####\s*(\[\s*[(\]].*)")
_LITERAL_AS_JSON = str.maketrans("()'", '[]"')
_Triplets = RootModel[list[tuple[list[int], list[int], str]]]


def read_aste(lines: Iterable[Line], source: Source) -> Iterator[Record]:
    for number, line in lines:
        if not line.strip():
            continue
        place = source.at(number)
        if not (match := ASTE_LINE.fullmatch(line)):
            raise RelookError(f"{place}: no `####[...]` follows the sentence. Add its triplets.")
        triplets = as_shape(
            _Triplets, parse_json(match[2].translate(_LITERAL_AS_JSON), place), place
        )
        mentions: list[Mention] = []
        relations = []
        for aspect, opinion, polarity in triplets.root:
            relations.append(Relation(len(mentions), len(mentions) + 1, polarity))
            mentions += [_mention(aspect, "aspect", place), _mention(opinion, "opinion", place)]
        yield Record(place, match[1].split(), mentions, relations)


def _mention(indices: list[int], label: str, place: str) -> Mention:
    if not indices or indices != list(range(indices[0], indices[0] + len(indices))):
        raise RelookError(
            f"{place}: the {label}'s tokens {indices} are not one run. List each token of one span."
        )
    return Mention(indices[0], indices[-1] + 1, label)
