"""Choosing the look-up threshold and the blend on dev."""

from collections.abc import Sequence
from dataclasses import dataclass

from relook.document import Document
from relook.evaluation.scores import entity_counts
from relook.fusion.second_look import SecondLook, blend
from relook.models.alignment import decode
from relook.settings import Settings
from relook.uncertainty.questions import ask
from relook.uncertainty.readings import Reading


@dataclass(frozen=True)
class Trial:
    """One way to predict, and how it did on dev. A blend of 0 is the base alone."""

    threshold: float
    blend: float
    f1: float
    lookup_rate: float


def try_settings(
    look: SecondLook | None,
    dev: Sequence[Document],
    readings: Sequence[Reading],
    settings: Settings,
) -> list[Trial]:
    base_f1 = entity_counts(dev, (decode(r.units, r.outcome) for r in readings)).f1
    trials = [Trial(settings.sample.threshold, 0.0, base_f1, 0.0)]
    if look is None:
        return trials
    # In one call, so that a question that several thresholds share is read once.
    asked = [
        (reading, ask(look.model, reading, reading.components(threshold), settings.sample))
        for threshold in settings.tune.thresholds
        for reading in readings
    ]
    all_answers = look.answer(asked, look.look_up(asked))
    for number, threshold in enumerate(settings.tune.thresholds):
        answers = all_answers[number * len(dev) : (number + 1) * len(dev)]
        lookup_rate = sum(map(bool, answers)) / len(dev)
        for weight in settings.tune.blends:
            pairs = zip(readings, answers, strict=True)
            final = (decode(r.units, blend(r.outcome, answer, weight)) for r, answer in pairs)
            trials.append(Trial(threshold, weight, entity_counts(dev, final).f1, lookup_rate))
    return trials


def best_trial(trials: Sequence[Trial]) -> Trial:
    """The highest F1. A tie goes to fewer look-ups, so a second look that adds nothing loses."""
    return max(trials, key=lambda trial: (trial.f1, -trial.lookup_rate))
