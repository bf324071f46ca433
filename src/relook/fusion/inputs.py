"""The second look's input: `[CLS] sentence [SEP] knowledge [SEP]`, with a hint on each piece."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from relook.fusion.model import FIRST_TAG_HINT, MASK_HINT, NO_HINT, FusionTagger, HintedRow
from relook.knowledge.source import Hit
from relook.settings import FusionSettings
from relook.text.units import Splitter, Units
from relook.uncertainty.questions import Question

_CHARACTERS_A_PIECE = 12  # Generous: it only spares splitting text that cannot fit.


def question_row(
    tagger: FusionTagger,
    units: Units,
    question: Question,
    hits: Mapping[str, Sequence[Hit]],
    settings: FusionSettings,
) -> HintedRow:
    """The sentence goes in whole. Knowledge gets only the room that is left."""
    pieces = units.pieces[question.window.start : question.window.end]
    room = min(settings.knowledge_pieces, tagger.framing.room(sum(map(len, pieces))))
    found = [hits[query] for query in question.queries] if settings.retrieval else []
    row = tagger.row(units, question.window, knowledge_pieces(tagger.splitter, found, room))
    hints = [NO_HINT] * len(row.ids)
    if settings.label_embedding:
        each_unit = zip(row.positions, pieces, question.provisional, question.in_doubt, strict=True)
        for start, unit, tag, in_doubt in each_unit:
            hint = MASK_HINT if in_doubt else FIRST_TAG_HINT + tag
            hints[start : start + len(unit)] = [hint] * len(unit)
    return HintedRow(row.ids, row.types, row.positions, hints)


def knowledge_pieces(splitter: Splitter, found: Sequence[Sequence[Hit]], room: int) -> list[int]:
    """Every query's best hit before any query's second, each cut to a fair share of the room."""
    ranked = {hit.title: hit for rank in zip_longest(*found) for hit in rank if hit is not None}
    if not ranked:
        return []
    share = room // max(len(found), min(len(ranked), 2))
    divider = splitter.split("|").pieces[0]
    pieces: list[int] = []
    for hit in ranked.values():
        if len(pieces) >= room:
            break
        text = f"{hit.title}: {hit.text[: share * _CHARACTERS_A_PIECE]}"
        own = list(chain.from_iterable(splitter.split(text).pieces))
        pieces += [*own[: max(share - len(divider), 1)], *divider]
    return pieces[:room]
