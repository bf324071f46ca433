"""An encoder under an MLP head that gives each unit a distribution over BIOES tags."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from relook.document import Entity
from relook.models.alignment import align
from relook.models.batches import pad, pad_scores, send
from relook.models.lattice import Lattice
from relook.models.model import Model
from relook.models.paths import Scores
from relook.models.rows import Example, Row
from relook.text.units import Units

_SCORES_A_STEP_WORTH_A_GPU = 16_000  # Where an H100 draws level with numpy.
# Brings out what the teacher thought second best, which is where a student learns to doubt.
_TEMPERATURE = 2.0


class Tagger(Model):
    description_file = "tagger.json"

    def __init__(self, *parts: Any, **description: Any) -> None:
        super().__init__(*parts, **description)
        width = self.widths.hidden
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(width, width), nn.GELU(), nn.Linear(width, len(self.tags))
        )

    def description(self) -> dict[str, Any]:
        return {"labels": self.tags.labels}

    @property
    def piece_head(self) -> nn.Sequential:
        return self.head

    def forward(self, rows: Sequence[Row]) -> Tensor:
        """Tag log-probabilities, [rows, units, tags]."""
        hidden = self.encode(rows)
        longest = hidden.shape[1]
        places = [n * longest + p for n, row in enumerate(rows) for p in row.positions]
        units = hidden.flatten(0, 1).index_select(0, send(torch.tensor(places), self.device))
        is_scored = self._int8_encoder and self._int8_encoder.has_head
        scores = (units if is_scored else self.head(units)).float().log_softmax(-1)
        return pad_sequence(list(scores.split([len(r.positions) for r in rows])), batch_first=True)

    def targets(self, entities: Iterable[Entity], units: Units) -> list[int]:
        return self.tags.encode(align(entities, units).spans, len(units))

    @torch.no_grad()
    def start_from_prior(self, examples: Sequence[Example]) -> None:
        """From even odds, the encoder first learns to say O everywhere, and forgets much for it."""
        counts = np.ones(len(self.tags))  # So that no tag is impossible.
        for example in examples:
            np.add.at(counts, example.targets, example.weights)
        self.get_parameter("head.3.bias").copy_(torch.from_numpy(np.log(counts / counts.sum())))

    def loss(self, examples: Sequence[Example]) -> Tensor:
        """sum(w * CE) / sum(w) within each example, averaged over the examples."""
        scores = self([example.row for example in examples])
        tags = pad([example.targets for example in examples], 0, self.device)
        weights = pad([example.weights for example in examples], 0.0, self.device)
        entropy = -scores.take_along_dim(tags[..., None], -1).squeeze(-1)
        return ((weights * entropy).sum(1) / weights.sum(1)).mean()

    def imitation_loss(self, examples: Sequence[Example]) -> Tensor:
        """The KL divergence of the softened distributions, averaged as in `loss`."""
        own = self([example.row for example in examples])
        taught = pad_scores([example.targets for example in examples], self.device)
        weights = pad([example.weights for example in examples], 0.0, self.device)
        own, taught = ((scores / _TEMPERATURE).log_softmax(-1) for scores in (own, taught))
        divergence = _TEMPERATURE**2 * (taught.exp() * (taught - own)).sum(-1)
        return ((weights * divergence).sum(1) / weights.sum(1)).mean()

    def outcome(self, scores: Sequence[Scores]) -> Lattice:
        no_units = np.empty((0, len(self.tags)), np.float32)
        return Lattice(np.concatenate([no_units, *scores]), self.tags)

    def decode_together(self, outcomes: Sequence[Lattice]) -> None:
        # A step of decoding costs a GPU the same for one text as for thousands.
        lengths = [len(outcome.scores) for outcome in outcomes]
        is_wide = sum(lengths) * len(self.tags) > _SCORES_A_STEP_WORTH_A_GPU * max([0, *lengths])
        on_gpu = self.device.type == "cuda" and is_wide
        Lattice.decode_together(outcomes, str(self.device) if on_gpu else None)

    def _score_together(self, rows: Sequence[Row]) -> Tensor:
        return self(rows)

    def _each_row(self, scores: Scores, rows: Sequence[Row]) -> Iterable[Scores]:
        return scores
