"""Trying each look-up threshold and blend on dev."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from relook.chunks import in_chunks
from relook.document import Document
from relook.fusion.second_look import Answer, Asked, SecondLook, blend_all
from relook.knowledge.source import KnowledgeSource
from relook.metrics import entity_counts
from relook.models.model import Model
from relook.progress import tracked
from relook.scorer.choosing import Trial
from relook.scorer.deciding import clash_of, decide
from relook.scorer.features import look_up_names
from relook.scorer.logistic import Features, Weights
from relook.scorer.rivals import Contest, contest, no_contest
from relook.scorer.training import fit_calibration, fit_combination
from relook.scorer.weights import Scorer
from relook.settings import Settings
from relook.uncertainty.questions import ask
from relook.uncertainty.readings import first_look

_TEXTS_A_CHUNK = 200


class Tuner:
    def __init__(self, base: Model, dev: Sequence[Document], settings: Settings) -> None:
        self._base, self._dev, self._settings = base, dev, settings
        chunks = tracked(in_chunks(d.text for d in dev), "tune, first look", total=len(dev))
        self._readings = [r for chunk in chunks for r in first_look(base, chunk, settings.sample)]
        first = [no_contest(reading, reading.outcome) for reading in self._readings]
        self.base_alone = self._decoded(settings.sample.threshold, 0.0, 0.0, first)

    def trials(
        self,
        look: SecondLook,
        evidence: Weights | None,
        source: KnowledgeSource | None,
        *,
        by_base: bool = False,
    ) -> Iterator[Trial]:
        """Without `evidence`, the blend is decoded as it is."""
        blends = set(self._settings.tune.blends) - {0.0}
        if evidence is not None and not by_base:
            blends.add(0.0)  # The scorer alone, which is the same under any second encoder.
        for threshold, asked, answers, cost in self._second_looks(look):
            unsure = frozenset(n for n, (_, questions) in enumerate(asked) if questions)
            rate = len(unsure) / len(asked)
            for weight in sorted(blends) if rate else ():
                blended = zip(asked, blend_all(self._base, asked, answers, weight), strict=True)
                if evidence is None:
                    decoded = [no_contest(reading, outcome) for (reading, _), outcome in blended]
                    trial = self._decoded(threshold, weight, rate, decoded)
                else:
                    contests = [
                        contest(reading, outcome, questions, overruling=look.overrules)
                        for (reading, questions), outcome in blended
                    ]
                    scorer, opinions = self._fitted(contests, evidence, source)
                    even = self._trial(threshold, weight, rate, scorer, contests, opinions)
                    # An entity raises the expected F1 if its chance is over half that F1.
                    scorer = scorer.model_copy(update={"cutoff": round(even.f1 / 2, 4)})
                    trial = self._trial(threshold, weight, rate, scorer, contests, opinions)
                if weight:
                    trial = replace(trial, cost=cost, by_base=by_base, handed_on=unsure)
                yield trial

    def _second_looks(self, look: SecondLook) -> Iterator[tuple[float, Asked, list[Answer], float]]:
        thresholds = self._settings.tune.thresholds
        asked = [
            (reading, ask(self._base, reading, reading.components(t), self._settings.sample))
            for reading in self._readings
            for t in thresholds
        ]
        hits = look.look_up(asked)
        # A text's questions stay together, so that one that several thresholds share is read once.
        size = _TEXTS_A_CHUNK * len(thresholds)
        chunks = (asked[start : start + size] for start in range(0, len(asked), size))
        answers = [
            answer
            for chunk in tracked(chunks, "tune, second look", total=len(asked))
            for answer in look.answer(chunk, hits)
        ]
        for number, threshold in enumerate(thresholds):
            part = slice(number, None, len(thresholds))
            yield threshold, asked[part], answers[part], look.cost(asked[part], hits)

    def _fitted(
        self, contests: Sequence[Contest], evidence: Weights, source: KnowledgeSource | None
    ) -> tuple[Scorer, list[list[Features]]]:
        names = look_up_names(source, chain.from_iterable(one.rivals for one in contests))
        opinions = [one.opinions(names, evidence) for one in contests]
        scorer = Scorer(
            calibration=self.base_alone.scorer.calibration,
            combination=fit_combination(self._dev, contests, opinions),
        )
        return scorer.model_copy(update={"evidence": evidence}), opinions

    def _decoded(
        self, threshold: float, weight: float, rate: float, contests: Sequence[Contest]
    ) -> Trial:
        scorer = Scorer(calibration=fit_calibration(self._dev, [one.settled for one in contests]))
        return self._trial(threshold, weight, rate, scorer, contests, [[]] * len(contests))

    def _trial(
        self,
        threshold: float,
        weight: float,
        rate: float,
        scorer: Scorer,
        contests: Sequence[Contest],
        opinions: Sequence[Sequence[Features]],
    ) -> Trial:
        clash = clash_of(self._base)
        predicted = [
            Document(gold.text, decide(scorer, one, said, clash))
            for gold, one, said in zip(self._dev, contests, opinions, strict=True)
        ]
        f1 = entity_counts(self._dev, predicted).f1
        return Trial(threshold, weight, f1, rate, scorer, predicted)
