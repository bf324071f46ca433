"""An encoder that answers prompts with spans."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from relook.document import Entity
from relook.models.alignment import align_nested
from relook.models.batches import pad, pad_scores, send
from relook.models.model import Model
from relook.models.paths import Scores
from relook.models.rows import Example, Row
from relook.models.span.attention import FuzzySpanAttention
from relook.models.span.grid import SpanGrid
from relook.models.span.loss import span_loss
from relook.models.span.pointers import Pointed, Pointers
from relook.models.span.prompts import PromptedRow, Prompts
from relook.models.span.schema import Schema
from relook.settings import SpanSettings
from relook.text.units import Splitter, Units

# The answers that start at one unit: which of the row's prompts each answers, and its length.
Answers = list[tuple[int, int]]
SUBJECT_MARKS = "[]"


class SpanExtractor(Model):
    description_file = "span.json"

    def __init__(
        self, *parts: Any, schema: dict[str, Any], settings: dict[str, Any], **description: Any
    ) -> None:
        super().__init__(*parts, labels=schema["labels"], hinted=True, **description)
        self.schema, self.settings = Schema(**schema), SpanSettings(**settings)
        self.prompts = Prompts(self.schema, self.settings, self.splitter, self.framing)
        each_alone = Splitter(
            self.splitter.tokenizer, kind="characters", unknown_id=self.framing.unknown_id
        )
        self.marks = each_alone.split(SUBJECT_MARKS).pieces
        width = self.widths.hidden
        self.attention = None
        if self.settings.fuzzy_attention:
            self.attention = FuzzySpanAttention(width, self.settings)
        # Tells prompts apart even where the vocabulary spells them alike.
        self.prompt_embedding = nn.Embedding(len(self.prompts), width)
        self.subject = nn.Linear(2 * width, width, bias=False)
        self.pointers = Pointers(width, self.settings.max_length)

    def description(self) -> dict[str, Any]:
        return {"schema": asdict(self.schema), "settings": self.settings.model_dump()}

    @property
    def relation_labels(self) -> list[str]:
        return self.schema.relations

    @property
    def attention_spans(self) -> list[float]:
        return [] if self.attention is None else self.attention.spans().tolist()

    def room(self, taken: int) -> int:
        return super().room(taken) - self.prompts.reserved - sum(map(len, self.marks))

    def row(self, *parts: Any, **options: Any) -> PromptedRow:
        """The row, asked for each entity label."""
        return PromptedRow(**vars(super().row(*parts, **options)), leads=self.prompts.for_entities)

    def forward(self, rows: Sequence[PromptedRow]) -> Pointed:
        """The answers to every prompt of every row, in order."""
        passes = [(row, lead) for row in rows for lead in row.leads]
        inputs = [self.prompts.before(lead, row) for row, lead in passes]
        hidden = self.encode(inputs)
        positions = pad([one.positions for one in inputs], 0, self.device)
        units, present = hidden.take_along_dim(positions[..., None], 1), positions > 0
        if self.attention is not None:
            units = self.attention(units, present)
        edges = pad([row.subject or (-1, -1) for row, _ in passes], 0, self.device)
        at_edges = units.take_along_dim(edges.clamp(min=0)[..., None], 1)
        subjects = self.subject((at_edges * (edges >= 0)[..., None]).flatten(1))
        asked = [
            (number, prompt, place)
            for number, (_, lead) in enumerate(passes)
            for prompt, place in zip(lead.prompts, lead.places, strict=True)
        ]
        owners, prompts, places = pad(asked, 0, self.device).T
        questions = hidden[owners, places] + self.prompt_embedding(prompts) + subjects[owners]
        return self.pointers(units, present, questions, owners)

    def targets(self, entities: Iterable[Entity], units: Units) -> list[Answers]:
        answers: list[Answers] = [[] for _ in range(len(units))]
        for start, end, label in align_nested(entities, units, self.settings.max_length).spans:
            answers[start].append((self.schema.labels.index(label), end - start))
        return answers

    def loss(self, examples: Sequence[Example]) -> Tensor:
        """Summed over an example's prompts and positions, and averaged over the examples."""
        rows = [cast(PromptedRow, example.row) for example in examples]
        pointed = self(rows)
        gold = torch.zeros(pointed.spans.shape)
        weights: list[list[float]] = []
        for row, example in zip(rows, examples, strict=True):
            for start, answers in enumerate(example.targets):
                for prompt, length in answers:
                    if start + length <= len(row.positions):  # Else a later window holds it.
                        gold[len(weights) + prompt, start, length - 1] = 1.0
            weights += [example.weights] * row.prompt_count
        each = span_loss(
            pointed, send(gold, self.device), pad(weights, 0.0, self.device), self.settings
        )
        return each.sum() / len(examples)

    def imitation_loss(self, examples: Sequence[Example]) -> Tensor:
        """The cross-entropy with each span's taught probability, summed as in `loss`."""
        pointed = self([example.row for example in examples])
        prompts = [one for example in examples for one in example.targets.swapaxes(0, 1)]
        taught = pad_scores(prompts, self.device).sigmoid()
        each = binary_cross_entropy_with_logits(pointed.spans, taught, reduction="none")
        return (each * pointed.present[..., None]).sum() / len(examples)

    def constrain(self) -> None:
        if self.attention is not None:
            self.attention.constrain()

    def outcome(self, scores: Sequence[Scores]) -> SpanGrid:
        prompts = len(self.schema.labels) + self.prompts.screens
        no_units = np.empty((0, prompts, self.settings.max_length), np.float32)
        return SpanGrid(np.concatenate([no_units, *scores]), self.schema)

    def _score_together(self, rows: Sequence[Row]) -> Tensor:
        return self(rows).spans

    def _each_row(self, scores: Scores, rows: Sequence[Row]) -> Iterable[Scores]:
        """Log-odds, [first unit, prompt, length - 1]."""
        ends = np.cumsum([cast(PromptedRow, row).prompt_count for row in rows])
        return [one.swapaxes(0, 1) for one in np.split(scores, ends[:-1])]
