"""What the steps of a prediction hand on, for a chunk of texts."""

from typing import NamedTuple

import numpy as np

from relook.arrays import Flags
from relook.document import Document
from relook.inference.names import Listed
from relook.inference.reranker import Ranking
from relook.inference.retrieval import Hits
from relook.inference.rules import Ruling
from relook.inference.uncertainty import Question, Region, Samples, uncertain_regions
from relook.models.spans import Decoding, SpanTable
from relook.tokenization import TokenBatch


class Proposal(NamedTuple):
    """The first look: what it read, its scores, its spans, and other readings of the texts."""

    tokens: TokenBatch
    listed: Listed | None
    first: Decoding
    spans: SpanTable
    samples: Samples

    def regions(self, threshold: float) -> list[Region]:
        return uncertain_regions(self.samples, threshold, self.tokens)

    def texts_with(self, questions: list[Question]) -> Flags:
        asked = self.tokens.text[[question.window.start for question in questions]]
        return np.bincount(asked, minlength=len(self.tokens.texts)) > 0


class Trace(NamedTuple):
    """Predictions, and how they came about."""

    proposal: Proposal
    questions: list[Question]
    hits: Hits
    ranking: Ranking
    rulings: list[Ruling]
    documents: list[Document]
    outage: str | None
