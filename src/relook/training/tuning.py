"""Trying each way to predict on dev, through the extractor's own steps, and choosing one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np

from relook.document import Document
from relook.errors import warn
from relook.inference.extractor import Extractor
from relook.inference.reranker import BIAS, Ranking, Reranker, Weights
from relook.inference.second_look import SecondLook
from relook.inference.uncertainty import Question
from relook.knowledge.source import KnowledgeSource
from relook.metrics import Counts, entity_items, overall_f1, relation_items
from relook.models.model import exact_spans
from relook.models.spans import SpanTable
from relook.settings import TuneSettings
from relook.training.reranker import fit_calibration, fit_combination

# The best of some 25 trials leads by this much through chance, and a second encoder halves speed.
_NEGLIGIBLE_F1 = 0.001


@dataclass(frozen=True)
class Outcome:
    """One way to predict, and how it did on dev. A blend of 0 leaves out the second encoder."""

    threshold: float
    blend: float
    f1: float
    lookup_rate: float = 0.0
    # Pieces that the second encoder reads, for each piece of text.
    cost: float = 0.0
    # Whether that encoder is the base model's, in place of the fusion model's.
    by_base: bool = False

    def figures(self) -> dict[str, float]:
        return {one.name: float(getattr(self, one.name)) for one in fields(Outcome)}


@dataclass(frozen=True, kw_only=True)
class Trial(Outcome):
    reranker: Reranker
    kept: SpanTable


Tried = TypeVar("Tried", bound=Outcome)


class Tuner:
    def __init__(
        self, extractor: Extractor, dev: Sequence[Document], settings: TuneSettings
    ) -> None:
        """`extractor` has only its first look and names."""
        self._extractor, self._dev, self._settings = extractor, dev, settings
        self._proposal = extractor.propose(*extractor.mark([one.text for one in dev]))
        self._gold = exact_spans(dev, self._proposal.tokens, extractor.first.labels)
        self._wanted = sum(len(entity_items(document)) for document in dev)
        self.first_alone = self._decoded(extractor, self._proposal.spans)

    def without_look_ups(self) -> list[Trial]:
        """The first look as it is and, where names are listed, reranked by them."""
        if not (self._extractor.names and self._settings.scorer):
            return [self.first_alone]
        return [self.first_alone, self._reranked(self._extractor, self._proposal.spans, [], {})]

    def trials(
        self,
        look: SecondLook,
        evidence: Weights | None,
        source: KnowledgeSource | None,
        *,
        by_base: bool = False,
    ) -> Iterator[Trial]:
        """At each threshold and blend. Only `evidence` or names call for the reranker."""
        proposal, sample = self._proposal, self._extractor.sample
        ways = [
            replace(
                self._extractor,
                sample=sample.model_copy(update={"threshold": threshold}),
                second=look,
                knowledge=source,
            )
            for threshold in self._settings.thresholds
        ]
        asked = [way.ask(proposal) for way in ways]
        hits = look.look_up([question for questions in asked for question in questions])
        answers = look.answers(proposal.tokens, asked, hits)
        blends = set(self._settings.blends) - {0.0}
        if evidence and not by_base:
            blends.add(0.0)  # The reranker alone, which is the same under any second encoder.
        for way, questions, answer in zip(ways, asked, answers, strict=True):
            rate = float(proposal.texts_with(questions).mean())
            for weight in sorted(blends) if questions else ():
                blending = replace(way, blend=weight, second=look if weight else None)
                spans = blending.blended(proposal, answer) if weight else proposal.spans
                trial = (
                    self._reranked(blending, spans, questions, evidence or {})
                    if evidence or (way.names and self._settings.scorer)
                    else self._decoded(blending, spans)
                )
                cost = answer.pieces / len(proposal.tokens.piece_id) if weight else 0.0
                yield replace(trial, lookup_rate=rate, cost=cost, by_base=by_base)

    def documents(self, trial: Trial) -> list[Document]:
        return self._extractor.finish(self._proposal, trial.kept)

    def keeps_relations(self, trial: Trial) -> bool:
        """Trials are compared on entities. Better ones may still cost more in relations."""
        if not self._extractor.relation_labels or trial is self.first_alone:
            return True
        ours, plain = (overall_f1(self._dev, self.documents(t)) for t in (trial, self.first_alone))
        return ours >= plain

    def relation_calibration(self, predicted: Sequence[Document]) -> Weights:
        scores, right = [], []
        for gold, document in zip(self._dev, predicted, strict=True):
            wanted = relation_items(gold)
            for link in document.relations:
                scores.append(link.score)
                right.append(relation_items(replace(document, relations=[link])) <= wanted)
        return fit_calibration(np.array(scores), np.array(right)) if scores else {}

    def _decoded(self, way: Extractor, spans: SpanTable) -> Trial:
        ranking = way.rank(self._proposal, spans, [])
        calibration = fit_calibration(ranking.settled.score, ranking.settled.among(self._gold))
        return self._trial(way, Reranker(calibration=calibration), ranking)

    def _reranked(
        self, way: Extractor, spans: SpanTable, questions: Sequence[Question], evidence: Weights
    ) -> Trial:
        unfitted = Reranker(combination={BIAS: 0.0}, evidence=evidence)
        ranking = replace(way, reranker=unfitted).rank(self._proposal, spans, questions)
        fitted = {
            "calibration": self.first_alone.reranker.calibration,
            "combination": fit_combination(ranking.columns, ranking.candidates.among(self._gold)),
        }
        even = self._trial(way, unfitted.model_copy(update=fitted), ranking)
        # An entity raises the expected F1 if its chance is over half that F1.
        cutoff = {"cutoff": round(even.f1 / 2, 4)}
        return self._trial(way, even.reranker.model_copy(update=cutoff), ranking)

    def _trial(self, way: Extractor, reranker: Reranker, ranking: Ranking) -> Trial:
        kept = reranker.select(ranking, way.first.schema)
        counts = Counts(int(kept.among(self._gold).sum()), len(kept), self._wanted)
        return Trial(way.sample.threshold, way.blend, counts.f1, reranker=reranker, kept=kept)


def best_trial(trials: Sequence[Tried]) -> Tried:
    """The cheapest of those that are as good as any, so what adds next to nothing loses."""
    return cheapest_trial(trials, max(trial.f1 for trial in trials) - _NEGLIGIBLE_F1)


def cheapest_trial(trials: Sequence[Tried], wanted_f1: float) -> Tried:
    """The one that reads the least of those that reach the F1, or else the best."""
    if reaching := [trial for trial in trials if trial.f1 >= wanted_f1]:
        return min(reaching, key=lambda trial: (trial.cost, trial.lookup_rate, -trial.f1))
    warn(
        f"the fast profile does not reach a dev F1 of {100 * wanted_f1:.1f}. Add "
        "data.unlabelled, or raise fast.layers, fast.epochs or tune.max_lookup_rate."
    )
    return best_trial(trials)
