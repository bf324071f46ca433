"""A saved model's scores on a labelled corpus, alone or against another model."""

from collections.abc import Mapping, Sequence
from typing import Any

from relook.analysis.intervals import paired_gain
from relook.chunks import in_chunks
from relook.document import Document
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.metrics import Item, entity_items, link_counts, relation_items, same_id, strict_scores
from relook.progress import tracked

_KINDS = {"entities": entity_items, "relations": relation_items}


def predict_corpus(model: Extractor, gold: Sequence[Document], title: str) -> list[Document]:
    """An answer given without the knowledge is an error: its score would not be the model's."""
    predicted: list[Document] = []
    for chunk in tracked(in_chunks(document.text for document in gold), title, total=len(gold)):
        for document in model.predict(chunk):
            if document.fallback:
                raise RelookError(
                    f"a model could not reach its knowledge ({document.fallback}), so it was not "
                    "scored. Try again when the source is back."
                )
            predicted.append(document)
    return predicted


def scores(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, Any]:
    """What `relook score` prints. With gold ids, also `links`."""
    figures = {kind: strict_scores(gold, predicted, items) for kind, items in _KINDS.items()}
    if _has_ids(gold):
        figures["links"] = link_counts(gold, predicted).to_dict()
    return figures


def gains(
    gold: Sequence[Document], ours: Sequence[Document], theirs: Sequence[Document]
) -> dict[str, dict[str, float]]:
    """Our F1 less theirs, with a 95% interval, for each kind that the corpus has."""
    kinds = {kind: items for kind, items in _KINDS.items() if any(map(items, gold))}
    return {kind: paired_gain(gold, ours, theirs, items) for kind, items in kinds.items()}


def _has_ids(gold: Sequence[Document]) -> bool:
    return any(entity.id is not None for document in gold for entity in document.entities)


def differences(
    gold: Sequence[Document], ours: Sequence[Document], theirs: Sequence[Document]
) -> list[dict[str, Any]]:
    """The texts with two answers, counted from 1. Those where ours loses most come first."""
    has_ids, found = _has_ids(gold), []
    for record, (right, *answers) in enumerate(zip(gold, ours, theirs, strict=True), 1):
        # A missed mention is one error, so its id counts only where both found it.
        shared = set.intersection(*map(entity_items, answers)) if has_ids else set()
        ids = {at: e.id for e in right.entities if (at := (e.label, e.start, e.end)) in shared}
        truth, our, their = (_claims(one, ids) for one in (right, *answers))
        if our != their:
            better = _worded((our - their) & truth, "found", (their - our) - truth, "avoided")
            worse = _worded((their - our) & truth, "missed", (our - their) - truth, "wrong")
            found.append({"record": record, "text": right.text, "better": better, "worse": worse})
    return sorted(found, key=lambda text: len(text["better"]) - len(text["worse"]))


def _claims(document: Document, gold_ids: Mapping[Item, str | None]) -> set[str]:
    """All that is scored in a document, in words. Two answers differ where these do."""
    names = [f"{e.text} [{e.label} {e.start}:{e.end}]" for e in document.entities]
    claims = {*names, *(f"{names[r.head]} {r.label} {names[r.tail]}" for r in document.relations)}
    for name, entity in zip(names, document.entities, strict=True):
        if entity.id and (mention := (entity.label, entity.start, entity.end)) in gold_ids:
            right = gold_ids[mention]
            claims.add(f"{name} is {right if same_id(entity.id, right) else entity.id}")
    return claims


def _worded(true: set[str], if_true: str, false: set[str], if_false: str) -> list[str]:
    return [f"{if_true if claim in true else if_false}: {claim}" for claim in sorted(true | false)]
