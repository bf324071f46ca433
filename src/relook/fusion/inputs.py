"""The second look's input: `[CLS] sentence [SEP] knowledge [SEP]`, with a hint on each piece."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from relook.document import Hit
from relook.models.model import Model
from relook.models.rows import FIRST_TAG_HINT, MASK_HINT, Row
from relook.settings import FusionSettings
from relook.text.units import Splitter, Units
from relook.uncertainty.questions import Question

_CHARACTERS_A_PIECE = 12  # Generous: it only spares splitting text that cannot fit.


def question_row(
    model: Model,
    units: Units,
    question: Question,
    hits: Mapping[str, Sequence[Hit]],
    settings: FusionSettings,
) -> Row:
    """The sentence goes in whole. Knowledge gets only the room that is left."""
    pieces = units.pieces[question.window.start : question.window.end]
    room = min(settings.knowledge_pieces, model.room(sum(map(len, pieces))))
    found = [hits[query] for query in question.queries] if settings.retrieval else []
    each_unit = zip(question.provisional, question.in_doubt, strict=True)
    hints = [MASK_HINT if in_doubt else FIRST_TAG_HINT + tag for tag, in_doubt in each_unit]
    knowledge = knowledge_pieces(model.splitter, found, room)
    return model.row(pieces, hints if settings.label_embedding else (), knowledge)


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
