"""One split's entry in reports/metrics.json. docs/pipeline.md defines each figure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from relook.analysis.cases import Case
from relook.analysis.intervals import paired_gain
from relook.document import Document
from relook.inference.extractor import Extractor
from relook.metrics import (
    Counts,
    entity_counts,
    entity_items,
    link_counts,
    overall_f1,
    relation_items,
    share,
    strict_scores,
)
from relook.models.span.model import SpanExtractor
from relook.models.span.relations import prompted_objects

_CALIBRATION_BINS = 10


def measure(extractor: Extractor, cases: Sequence[Case], drawn: int) -> dict[str, Any]:
    gold, base, final = ([getattr(c, view) for c in cases] for view in ("gold", "first", "final"))
    fixed = broken = 0
    for case in cases:
        wrong_before = entity_items(case.first) ^ entity_items(case.gold)
        wrong_after = entity_items(case.final) ^ entity_items(case.gold)
        fixed += len(wrong_before - wrong_after)
        broken += len(wrong_after - wrong_before)
    metrics: dict[str, Any] = {
        "base": strict_scores(gold, base),
        "final": strict_scores(gold, final),
        "overall_f1": overall_f1(gold, final),
        "fixed": fixed,
        "broken": broken,
        "lookup_rate": share(sum(case.looked_up for case in cases), len(cases)),
        "oracle_f1": entity_counts(gold, [case.oracle for case in cases]).f1,
        "sar": share(sum(case.survivors for case in cases), drawn),
        "vsr": share(sum(case.valuable for case in cases), drawn),
        "ece": calibration_error(gold, final),
    }
    if extractor.relation_labels:
        metrics["base"], metrics["final"] = (_with_relations(gold, one) for one in (base, final))
        metrics["per_prompt_diagnostic"] = per_prompt_counts(extractor, gold).to_dict()
    if extractor.names:
        metrics["coverage"] = _coverage(cases)
    if any(entity.id for document in gold for entity in document.entities):
        metrics["links"] = link_counts(gold, final).to_dict()
    return metrics


def against_control(
    cases: Sequence[Case], control: Sequence[Document], *, relations: bool
) -> dict[str, Any]:
    """`control` holds the predictions of the same first look, trained with no knowledge."""
    gold = [case.gold for case in cases]
    return {
        "control": (_with_relations if relations else strict_scores)(gold, control),
        "knowledge_gain": paired_gain(gold, [case.first for case in cases], control),
    }


def _with_relations(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, Any]:
    relations = strict_scores(gold, predicted, relation_items)
    return strict_scores(gold, predicted) | {"relations": relations}


def _coverage(cases: Sequence[Case]) -> dict[str, dict[str, int]]:
    """For each label, its gold mentions, and how many of them are listed names."""
    each = [
        (e.label, is_listed)
        for c in cases
        for e, is_listed in zip(c.gold.entities, c.listed, strict=True)
    ]
    mentions, listed = Counter(label for label, _ in each), Counter(n for n, known in each if known)
    return {
        label: {"listed": listed[label], "mentions": mentions[label]} for label in sorted(mentions)
    }


def per_prompt_counts(extractor: Extractor, gold: Sequence[Document]) -> Counts:
    """The objects found for gold subjects, by their offsets alone. It is not end to end."""
    assert isinstance(extractor.first, SpanExtractor)
    found = prompted_objects(extractor.first, extractor.mark([one.text for one in gold])[0], gold)
    wanted = [
        {(r.label, r.head, d.entities[r.tail].start, d.entities[r.tail].end) for r in d.relations}
        for d in gold
    ]
    correct = sum(len(ours & theirs) for ours, theirs in zip(found, wanted, strict=True))
    return Counts(correct, sum(map(len, found)), sum(map(len, wanted)))


def reliability(gold: Iterable[Document], predicted: Iterable[Document]) -> list[dict[str, Any]]:
    """The mean score and the precision of the entities in each of ten equal bins that has any."""
    bins = defaultdict(list)
    for truth, guess in zip(gold, predicted, strict=True):
        wanted = entity_items(truth)
        for entity in guess.entities:
            score = entity.score or 0.0
            is_right = (entity.label, entity.start, entity.end) in wanted
            bins[min(int(score * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)].append(
                (score, is_right)
            )
    return [
        {
            "score": fmean(score for score, _ in members),
            "precision": fmean(is_right for _, is_right in members),
            "entities": len(members),
        }
        for _, members in sorted(bins.items())
    ]


def calibration_error(gold: Iterable[Document], predicted: Iterable[Document]) -> float:
    """The gap between scores and precision, over the bins weighted by their entities."""
    bins = reliability(gold, predicted)
    gaps = sum(abs(one["score"] - one["precision"]) * one["entities"] for one in bins)
    return share(gaps, sum(one["entities"] for one in bins))
