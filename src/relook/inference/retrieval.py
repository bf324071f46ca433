"""The knowledge that the second look reads after a text."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest

from relook.document import Hit
from relook.tokenization import Splitter

# Each query's hits.
Hits = Mapping[str, Sequence[Hit]]

_CHARACTERS_A_PIECE = 12  # Generous: it only spares splitting text that cannot fit.


def knowledge_pieces(
    splitter: Splitter, found: Sequence[Sequence[Sequence[Hit]]], rooms: Sequence[int]
) -> list[list[int]]:
    """For each question, from the hits of each of its queries, at most its room in pieces.

    Every query's best hit comes before any query's second, and each is cut to a fair share.
    """
    planned = [_shares(*question) for question in zip(found, rooms, strict=True)]
    texts = list(dict.fromkeys(["|", *(text for texts, _ in planned for text in texts)]))
    tokens = splitter.split(texts)
    edges = dict(zip(texts, pairwise(tokens.text_offset.tolist()), strict=True))
    divider, contexts = tokens.pieces(*edges["|"]).tolist(), []
    for (texts, share), room in zip(planned, rooms, strict=True):
        pieces: list[int] = []
        for text in texts:
            if len(pieces) < room:
                pieces += tokens.pieces(*edges[text])[: max(share - len(divider), 1)].tolist()
                pieces += divider
        contexts.append(pieces[:room])
    return contexts


def _shares(found: Sequence[Sequence[Hit]], room: int) -> tuple[list[str], int]:
    ranked = {hit.title: hit for rank in zip_longest(*found) for hit in rank if hit is not None}
    share = room // max(len(found), min(len(ranked), 2), 1)
    return [f"{h.title}: {h.text[: share * _CHARACTERS_A_PIECE]}" for h in ranked.values()], share
