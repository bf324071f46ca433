"""An encoder under an MLP head that gives each unit a distribution over BIOES tags."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from relook.document import Entity
from relook.models.alignment import align
from relook.models.batches import pad
from relook.models.lattice import Lattice, Scores
from relook.models.model import Model
from relook.models.rows import Example, Row
from relook.text.units import Units


class Tagger(Model):
    description_file = "tagger.json"

    def __init__(self, *parts: Any, **description: Any) -> None:
        super().__init__(*parts, **description)
        width = self.encoder.config.hidden_size
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(width, width), nn.GELU(), nn.Linear(width, len(self.tags))
        )

    def description(self) -> dict[str, Any]:
        return {"labels": self.tags.labels}

    def forward(self, rows: Sequence[Row]) -> Tensor:
        """Tag log-probabilities, [rows, units, tags]."""
        positions = pad([row.positions for row in rows], 0, self.device)
        hidden = self.encode(rows).take_along_dim(positions[..., None], 1)
        return self.head(hidden).float().log_softmax(-1)

    def targets(self, entities: Iterable[Entity], units: Units) -> list[int]:
        return self.tags.encode(align(entities, units).spans, len(units))

    def loss(self, examples: Sequence[Example]) -> Tensor:
        """sum(w * CE) / sum(w) within each example, averaged over the examples."""
        scores = self([example.row for example in examples])
        tags = pad([example.targets for example in examples], 0, self.device)
        weights = pad([example.weights for example in examples], 0.0, self.device)
        entropy = -scores.take_along_dim(tags[..., None], -1).squeeze(-1)
        return ((weights * entropy).sum(1) / weights.sum(1)).mean()

    def outcome(self, scores: Sequence[Scores]) -> Lattice:
        no_units = np.empty((0, len(self.tags)), np.float32)
        return Lattice(np.concatenate([no_units, *scores]), self.tags)

    def _score_together(self, rows: Sequence[Row]) -> list[Scores]:
        return list(self(rows).cpu().numpy())
