"""An encoder under an MLP head that gives each token a distribution over BIOES tags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from relook.models.network import Network, zero_map
from relook.models.rows import Example
from relook.models.tagger.model import Tagger


class TaggerNetwork(Network):
    def __init__(self, model: Tagger, encoder: Any, *, hinted: bool) -> None:
        super().__init__(model, encoder, hinted=hinted)
        width, (tags,) = self.widths.hidden, model.score_shape
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(width, width), nn.GELU(), nn.Linear(width, tags)
        )
        self.head_names = zero_map(model.name_features, width)

    def forward(self, pieces: Tensor, names: Tensor, places: Tensor) -> Tensor:
        """Tag log-probabilities, [tokens, tags]."""
        hidden = self.encode(pieces, names)
        of_tokens = (one.flatten(0, 1).index_select(0, places) for one in (hidden, names))
        return self.logits(*of_tokens).float().log_softmax(-1)

    def logits(self, hidden: Tensor, names: Tensor | None) -> Tensor:
        dropout, inner, activation, last = self.head
        hidden = inner(dropout(hidden))
        return last(activation(hidden + self.head_names(names) if self.head_names else hidden))

    def loss(self, targets: Tensor, weights: Tensor, **batch: Tensor) -> Tensor:
        """The cross-entropy with gold tags, or the divergence from a teacher's scores."""
        own = self(**batch)
        if targets.is_floating_point():
            return (weights * (targets.exp() * (targets - own)).sum(-1)).sum()
        return -(weights * own.gather(1, targets[:, None]).squeeze(1)).sum()

    @torch.no_grad()
    def start_from_prior(self, examples: Sequence[Example]) -> None:
        """From even odds, the encoder first learns to say O everywhere, and forgets much for it."""
        bias = self.get_parameter("head.3.bias")
        counts = np.ones(len(bias))  # So that no tag is impossible.
        for example in examples:
            np.add.at(counts, example.targets, example.weights)
        bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
