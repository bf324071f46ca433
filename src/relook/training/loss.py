"""Position-weighted cross-entropy over tags."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from relook.models.batches import pad
from relook.models.tagger import Row, Tagger


@dataclass(frozen=True)
class TaggedRow:
    """A row with a gold tag and a weight for each of its units. Its context has neither."""

    row: Row
    tags: list[int]
    weights: list[float]

    def __len__(self) -> int:
        return len(self.row.ids)


def tagging_loss(tagger: Tagger, examples: Sequence[TaggedRow]) -> Tensor:
    """sum(w * CE) / sum(w) within each example, averaged over the examples."""
    scores = tagger([example.row for example in examples])
    tags = pad([example.tags for example in examples], 0, scores.device)
    weights = pad([example.weights for example in examples], 0.0, scores.device)
    entropy = -scores.take_along_dim(tags[..., None], -1).squeeze(-1)
    return ((weights * entropy).sum(1) / weights.sum(1)).mean()
