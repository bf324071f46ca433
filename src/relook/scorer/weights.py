"""What the scorer has learnt, as a model folder stores it."""

from pydantic import Field

from relook.scorer.logistic import Weights
from relook.settings import Section


class Scorer(Section):
    """With no weights, entities and their scores are those of the blend."""

    # Entities that score less are dropped, for the sake of tune.min_precision.
    min_score: float = 0.0
    # From a decoded entity's probability to its score.
    calibration: Weights = Field(default_factory=dict)
    # A rival must score more than this to become an entity.
    cutoff: float = 0.5
    # From the two looks' probabilities and the evidence to a rival's score.
    combination: Weights = Field(default_factory=dict)
    # From a span's features to the evidence for it.
    evidence: Weights = Field(default_factory=dict)

    @property
    def weighs_rivals(self) -> bool:
        return bool(self.combination)
