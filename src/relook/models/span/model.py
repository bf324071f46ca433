"""The span extractor's rows, targets and scores: it answers prompts with spans."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from pydantic import Field
from tokenizers import Tokenizer

from relook.arrays import Floats, Ints, lengthened, offsets_of, stacked
from relook.document import Document
from relook.models.model import Description, Model, rounded_up, teachable
from relook.models.rows import Batch, Example, encoder_batch
from relook.models.schema import Schema
from relook.models.span.grid import SpanGrid
from relook.models.span.prompts import PromptedRow, Prompts
from relook.models.spans import SpanTable
from relook.settings import SpanSettings
from relook.tokenization import TokenBatch

# The answers that start at one token: which of the row's prompts each answers, and its length.
Answers = list[tuple[int, int]]


class SpanDescription(Description):
    corpus_schema: Schema = Field(alias="schema")
    settings: SpanSettings


class SpanExtractor(Model):
    task = "span"

    def __init__(self, description: SpanDescription, tokenizer: Tokenizer) -> None:
        super().__init__(description, tokenizer, description.corpus_schema)
        self.settings = description.settings
        self.prompts = Prompts(self.schema, self.settings, self.splitter, self.framing)
        # What a subject stands between.
        self.marks = [self.splitter.pieces("["), self.splitter.pieces("]", spaced=False)]

    @property
    def score_shape(self) -> tuple[int, int]:
        """Log-odds for each prompt and each length of a span that starts at the token."""
        return len(self.labels) + self.prompts.screens, self.settings.max_length

    def room(self, taken: int) -> int:
        return super().room(taken) - self.prompts.reserved - sum(map(len, self.marks))

    def rows(self, tokens: TokenBatch, *ranges_and_more: Any) -> list[PromptedRow]:
        """The rows, asked for each entity label."""
        plain, leads = super().rows(tokens, *ranges_and_more), self.prompts.for_entities
        return [PromptedRow(row.pieces, row.names, row.positions, leads) for row in plain]

    def decode(self, scores: Floats, text_offset: Ints) -> SpanGrid:
        return SpanGrid(scores, self.schema)

    def mean(self, passes: Sequence[Floats]) -> Floats:
        yes, no = (-np.logaddexp(0, sign * np.stack(passes)) for sign in (-1, 1))
        return np.logaddexp.reduce(yes) - np.logaddexp.reduce(no)

    def teachable(self, documents: Sequence[Document], tokens: TokenBatch) -> SpanTable:
        return teachable(documents, tokens, self.schema, self.settings.max_length)

    def targets(self, spans: SpanTable, length: int) -> list[Answers]:
        answers: list[Answers] = [[] for _ in range(length)]
        for start, end, label in np.stack([spans.start, spans.end, spans.label], 1).tolist():
            answers[start].append((label, end - start))
        return answers

    def batch(self, rows: Sequence[PromptedRow], *, static: bool = False) -> Batch:
        """A row is read once after each of its leads. `asked` is [prompts, (pass, prompt, place)].

        `subjects` counts a pass's first and last token of its subject from 1, and is 0 without.
        """
        passes = [(row, lead) for row in rows for lead in row.leads]
        inputs = [self.prompts.before(lead, row) for row, lead in passes]
        count, length = self._static_shape(inputs) if static else (0, 0)
        asked = [
            (number, prompt, place)
            for number, (_, lead) in enumerate(passes)
            for prompt, place in zip(lead.prompts, lead.places, strict=True)
        ]
        subjects = np.array([row.subject or (-1, -1) for row, _ in passes]) + 1
        return encoder_batch(inputs, count, length) | {
            "positions": stacked([one.positions for one in inputs], count, length),
            "subjects": lengthened(subjects, count),
            "asked": lengthened(np.array(asked), static * rounded_up(max(len(asked), 4 * count))),
        }

    def lesson(self, examples: Sequence[Example], *, static: bool = False) -> Batch:
        """`targets` are shaped as the scores: gold ones are flags, a teacher's are log-odds."""
        rows = [cast(PromptedRow, example.row) for example in examples]
        batch = self.batch(rows, static=static)
        shape = len(batch["asked"]), batch["positions"].shape[1]
        weights = [
            one.weights
            for row, one in zip(rows, examples, strict=True)
            for _ in range(row.prompt_count)
        ]
        batch["weights"] = stacked(weights, *shape) / len(examples)
        if isinstance(examples[0].targets, np.ndarray):
            taught = [one for example in examples for one in example.targets.swapaxes(0, 1)]
            return batch | {"targets": stacked(taught, *shape)}
        gold = np.zeros((*shape, self.settings.max_length), bool)
        for first, example in zip(_first_prompts(rows), examples, strict=False):
            for start, answers in enumerate(example.targets):
                for prompt, length in answers:
                    if start + length <= len(example.targets):  # Else a later window holds it.
                        gold[first + prompt, start, length - 1] = True
        return batch | {"targets": gold}

    def each_row(self, scores: Floats, rows: Sequence[PromptedRow]) -> list[Floats]:
        return [
            scores[first : first + row.prompt_count, : len(row.positions)].swapaxes(0, 1)
            for first, row in zip(_first_prompts(rows), rows, strict=False)
        ]


def _first_prompts(rows: Sequence[PromptedRow]) -> list[int]:
    return offsets_of([row.prompt_count for row in rows]).tolist()
