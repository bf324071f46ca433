"""The listed names in a batch of texts, as the first look and the reranker see them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relook.arrays import Flags, Floats, Ints
from relook.inference.features import Columns, placed
from relook.inference.name_prior import NamePrior, token_features
from relook.knowledge.names.table import NameTable
from relook.models.spans import Decoding, SpanTable
from relook.tokenization import TokenBatch

# A name that is this likely to have a label is a candidate, whatever the looks say.
_CANDIDATE_PRIOR = 0.2


class Listed(NamedTuple):
    """M runs of tokens that are listed names. `prior` is [M, labels + 1]; the last is no entity."""

    start: Ints
    end: Ints
    prior: Floats

    def rounded(self) -> "Listed":
        """So that the last digits of a fit change no model's input, and retrain nothing."""
        return self._replace(prior=self.prior.astype(float).round(4))

    def marking(self, tokens: TokenBatch) -> TokenBatch:
        return replace(tokens, names=token_features(*self.rounded(), len(tokens)))

    def candidates(self, first: Decoding) -> SpanTable:
        match, label = np.nonzero(self.prior[:, :-1] > _CANDIDATE_PRIOR)
        spans = SpanTable.of(self.start[match], self.end[match], label)
        return SpanTable.of(spans.start, spans.end, spans.label, first.probability(spans), False)

    def features(self, spans: SpanTable) -> Columns:
        """A span's own prior if it is a name, and the likeliest other name over its tokens."""
        rows, matches, places = placed(spans, self.start, self.end)
        any_label, own = 1 - self.prior[matches, -1], self.prior[matches, spans.label[rows]]

        def highest(values: Floats, there: Flags) -> Floats:
            column = np.zeros(len(spans))
            np.maximum.at(column, rows[there], values[there])
            return column

        same = places.pop("same")
        return {
            "listed": highest(np.ones(len(rows)), same),
            "listed with its label": highest(np.sqrt(own), same),
            "listed with another label": highest(any_label - own, same),
            **{f"listed {place}": highest(any_label, there) for place, there in places.items()},
        }


@dataclass(frozen=True)
class Names:
    table: NameTable
    prior: NamePrior

    def find(self, tokens: TokenBatch) -> Listed:
        matches = self.table.match(tokens)
        prior = self.prior.probabilities(self.table, tokens, matches)
        return Listed(matches.start, matches.end, prior)
