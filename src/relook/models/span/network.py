"""An encoder under fuzzy span attention and pointers."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from relook.models.network import Network
from relook.models.span.attention import FuzzySpanAttention
from relook.models.span.loss import span_loss
from relook.models.span.model import SpanExtractor
from relook.models.span.pointers import Pointed, Pointers


class SpanNetwork(Network):
    def __init__(self, model: SpanExtractor, encoder: Any) -> None:
        super().__init__(model, encoder, hinted=True)
        width, self._settings = self.widths.hidden, model.settings
        self.attention = None
        if model.settings.fuzzy_attention:
            self.attention = FuzzySpanAttention(width, model.settings)
        # Tells prompts apart even where the vocabulary spells them alike.
        self.prompt_embedding = nn.Embedding(len(model.prompts), width)
        self.subject = nn.Linear(2 * width, width, bias=False)
        self.pointers = Pointers(width, model.settings.max_length, model.name_features)

    def forward(
        self, pieces: Tensor, names: Tensor, positions: Tensor, subjects: Tensor, asked: Tensor
    ) -> Pointed:
        """The answers to every prompt of every pass, in order."""
        hidden, present = self.encode(pieces, names), positions > 0
        tokens, names = (_at(one, positions) for one in (hidden, names))
        if self.attention is not None:
            tokens = self.attention(tokens, present)
        at_edges = _at(tokens, (subjects - 1).clamp(min=0)) * (subjects > 0)[..., None]
        passes, prompts, places = asked.T
        questions = (
            hidden.flatten(0, 1).index_select(0, passes * hidden.shape[1] + places)
            + self.prompt_embedding(prompts)
            + self.subject(at_edges.flatten(1)).index_select(0, passes)
        )
        return self.pointers(tokens, names, present, questions, passes)

    def scores(self, **batch: Tensor) -> Tensor:
        return self(**batch).spans

    def loss(self, targets: Tensor, weights: Tensor, **batch: Tensor) -> Tensor:
        """Summed over prompts and positions."""
        pointed = self(**batch)
        if not targets.is_floating_point():
            return span_loss(pointed, targets.float(), weights, self._settings).sum()
        taught, weights = targets.sigmoid(), weights[..., None]
        return binary_cross_entropy_with_logits(pointed.spans, taught, weights, reduction="sum")

    def constrain(self) -> None:
        if self.attention is not None:
            self.attention.constrain()


def _at(values: Tensor, places: Tensor) -> Tensor:
    """[rows, length, width] at [rows, count], to [rows, count, width]."""
    return values.gather(1, places[..., None].expand(-1, -1, values.shape[2]))
