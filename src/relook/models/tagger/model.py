"""The tagger's rows, targets and scores."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from tokenizers import Tokenizer

from relook.arrays import Floats, Ints, lengthened, offsets_of
from relook.models.model import Description, Model
from relook.models.rows import Batch, Example, Row, encoder_batch
from relook.models.schema import Schema
from relook.models.spans import SpanTable
from relook.models.tagger.decoding import Lattice
from relook.models.tags import tag_count, tag_path


class TaggerDescription(Description):
    labels: list[str]


class Tagger(Model):
    task = "tagger"

    def __init__(self, description: TaggerDescription, tokenizer: Tokenizer) -> None:
        super().__init__(description, tokenizer, Schema(description.labels))

    @property
    def score_shape(self) -> tuple[int]:
        """A log-probability for each tag."""
        return (tag_count(len(self.labels)),)

    def decode(self, scores: Floats, text_offset: Ints) -> Lattice:
        return Lattice(scores, text_offset)

    def mean(self, passes: Sequence[Floats]) -> Floats:
        return np.logaddexp.reduce(passes) - np.log(len(passes))

    def targets(self, spans: SpanTable, length: int) -> Ints:
        return tag_path(spans, length)

    def batch(self, rows: Sequence[Row], *, static: bool = False) -> Batch:
        """`places`, [tokens], counts the pieces of all rows up to each token's first."""
        count, length = self._static_shape(rows) if static else (0, 0)
        batch = encoder_batch(rows, count, length)
        firsts = np.arange(len(rows)) * batch["pieces"].shape[1]
        places = np.concatenate([row.positions for row in rows])
        places += firsts.repeat([len(row.positions) for row in rows])
        return batch | {"places": lengthened(places, count * length)}

    def lesson(self, examples: Sequence[Example], *, static: bool = False) -> Batch:
        """Each example's weights sum to its share of the batch."""
        batch = self.batch([example.row for example in examples], static=static)
        targets = np.concatenate([example.targets for example in examples])
        weights = np.concatenate([one.weights / one.weights.sum() for one in examples])
        return batch | {
            "targets": lengthened(targets, len(batch["places"])),
            "weights": lengthened(weights / len(examples), len(batch["places"])),
        }

    def each_row(self, scores: Floats, rows: Sequence[Row]) -> list[Floats]:
        edges = offsets_of([len(row.positions) for row in rows]).tolist()
        return [scores[start:end] for start, end in pairwise(edges)]
