"""The first look at a text, with its doubts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from relook.models.lattice import Lattice
from relook.models.tagger import Tagger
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
    lattice: Lattice
    candidates: list[Candidate]

    def components(self, threshold: float) -> list[Component]:
        return find_components(surviving(self.candidates, threshold))


def first_look(tagger: Tagger, texts: Sequence[str], settings: SampleSettings) -> list[Reading]:
    split = [tagger.splitter.split(text) for text in texts]
    readings = []
    for units, lattice in zip(split, tagger.read(split), strict=True):
        if settings.sampler == "marginal":
            candidates = sample_marginals(lattice)
        elif settings.sampler == "top_k":
            candidates = sample_top_k(lattice, settings.paths)
        else:
            candidates = sample_passes(lattice, _dropout_passes(tagger, units, settings.passes))
        readings.append(Reading(units, lattice, candidates))
    return readings


def _dropout_passes(tagger: Tagger, units: Units, count: int) -> list[Lattice]:
    """Each window is seeded and run alone, so that no other text changes its dropout masks."""
    scores = np.empty((count, len(units), len(tagger.tags)), np.float32)
    with torch.random.fork_rng():
        tagger.train()
        try:
            for window in tagger.windows(units):
                torch.manual_seed(0)
                passes = np.stack(tagger.score([tagger.row(units, window)] * count))
                scores[:, window.core] = passes[:, window.core_within]
        finally:
            tagger.eval()
    return [Lattice(one_pass, tagger.tags) for one_pass in scores]
