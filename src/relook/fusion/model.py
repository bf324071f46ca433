"""The fusion model: a tagger that is also told what the first look thought."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from torch import Tensor, nn

from relook.models.batches import pad
from relook.models.tagger import Row, Tagger

# A piece's hint is none, the mask, or FIRST_TAG_HINT plus its unit's provisional tag.
NO_HINT, MASK_HINT, FIRST_TAG_HINT = range(3)


@dataclass(frozen=True)
class HintedRow(Row):
    hints: list[int]


class FusionTagger(Tagger):
    def __init__(self, *parts: Any, **description: Any) -> None:
        super().__init__(*parts, **description)
        width = self.encoder.get_input_embeddings().embedding_dim
        self.label_embedding = nn.Embedding(FIRST_TAG_HINT + len(self.tags), width, NO_HINT)
        nn.init.zeros_(self.label_embedding.weight)  # Training starts from the encoder as it is.

    def embed(self, rows: Sequence[Row]) -> Tensor:
        hints = pad([cast(HintedRow, row).hints for row in rows], NO_HINT, self.device)
        return super().embed(rows) + self.label_embedding(hints)
