"""The first look at a text, with its doubts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from relook.models.alignment import Outcome
from relook.models.lattice import Lattice
from relook.models.model import Model
from relook.settings import SampleSettings
from relook.text.units import Units
from relook.uncertainty.components import Component, find_components
from relook.uncertainty.samplers import (
    Candidate,
    sample_marginals,
    sample_passes,
    sample_top_k,
    surviving,
)


@dataclass(frozen=True, eq=False)
class Reading:
    units: Units
    outcome: Outcome
    candidates: list[Candidate]

    def components(self, threshold: float) -> list[Component]:
        return find_components(surviving(self.candidates, threshold))


def first_look(model: Model, texts: Sequence[str], settings: SampleSettings) -> list[Reading]:
    split = [model.splitter.split(text) for text in texts]
    readings = []
    for units, outcome in zip(split, model.read(split), strict=True):
        if settings.sampler == "marginal" or not isinstance(outcome, Lattice):
            candidates = sample_marginals(outcome)
        elif settings.sampler == "top_k":
            candidates = sample_top_k(outcome, settings.paths)
        else:
            candidates = sample_passes(outcome, _dropout_passes(model, units, settings.passes))
        readings.append(Reading(units, outcome, candidates))
    return readings


def _dropout_passes(tagger: Model, units: Units, count: int) -> list[Lattice]:
    """Each window is seeded and run alone, so that no other text changes its dropout masks."""
    scores = np.empty((count, len(units), len(tagger.tags)), np.float32)
    with torch.random.fork_rng():
        tagger.train()
        try:
            for window in tagger.windows(units):
                torch.manual_seed(0)
                row = tagger.row(units.pieces[window.start : window.end])
                passes = np.stack(tagger.score([row] * count))
                scores[:, window.core] = passes[:, window.core_within]
        finally:
            tagger.eval()
    return [Lattice(one_pass, tagger.tags) for one_pass in scores]
