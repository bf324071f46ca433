"""What the tagger and the span extractor share: an encoder that reads a text window by window."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from relook.document import Entity
from relook.models.alignment import Outcome
from relook.models.batches import by_length, pad, pieces_per_pass
from relook.models.dropout import use_quick_dropout
from relook.models.encoder import Framing, empty_encoder
from relook.models.hardware import best_device
from relook.models.lattice import Scores
from relook.models.rows import FIRST_TAG_HINT, NO_HINT, Example, Row
from relook.models.tags import TagSet
from relook.storage import read_json, write_json
from relook.text.units import Splitter, UnitKind, Units
from relook.text.windows import Window, cut_windows


class Model(nn.Module, ABC):
    description_file: ClassVar[str]

    def __init__(
        self,
        encoder: Any,
        tokenizer: Tokenizer,
        framing: Framing,
        *,
        labels: list[str],
        units: UnitKind,
        window: int,
        hinted: bool,
    ) -> None:
        """A `hinted` model adds an embedding of each piece's hint to the piece."""
        super().__init__()
        self.encoder = encoder
        use_quick_dropout(encoder)
        self.framing = framing
        self.tags = TagSet(labels)
        self.unit_kind = units
        self.splitter = Splitter(tokenizer, kind=units, unknown_id=framing.unknown_id)
        self._widest_window = window
        self.label_embedding = None
        if hinted:
            # Zeros, so that training starts from the encoder as it is.
            width = encoder.get_input_embeddings().embedding_dim
            zeros = torch.zeros(FIRST_TAG_HINT + len(self.tags), width)
            self.label_embedding = nn.Embedding.from_pretrained(zeros, False, NO_HINT)

    @abstractmethod
    def targets(self, entities: Iterable[Entity], units: Units) -> list[Any]:
        """What each unit is to be taught."""

    @abstractmethod
    def loss(self, examples: Sequence[Example]) -> Tensor:
        """The mean over the examples."""

    @abstractmethod
    def outcome(self, scores: Sequence[Scores]) -> Outcome:
        """The spans and probabilities that a text's scores stand for, given in order of units."""

    @abstractmethod
    def _score_together(self, rows: Sequence[Row]) -> Sequence[Scores]:
        """Each row's scores. The first axis is the units, and may run on into padding."""

    def constrain(self) -> None:
        """Put parameters back within their bounds after a step of training."""

    @classmethod
    def load(cls, folder: Path, **options: Any) -> Self:
        description = read_json(folder / cls.description_file)
        framing = Framing(**description.pop("framing"))
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        model = cls(empty_encoder(folder), tokenizer, framing, **description, **options)
        model.load_state_dict(load_file(folder / "model.safetensors"))
        return model.to(best_device()).eval()

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        shared = {"units": self.unit_kind, "window": self.window, "framing": asdict(self.framing)}
        write_json(folder / self.description_file, self.description() | shared)
        self.encoder.config.to_json_file(folder / "config.json")
        self.splitter.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        save_file(weights, folder / "model.safetensors")

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The family's own arguments, as JSON."""

    @property
    def relation_labels(self) -> list[str]:
        return []

    @property
    def attention_spans(self) -> list[float]:
        return []

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def window(self) -> int:
        """In pieces. A quarter of the encoder's input always stays free for knowledge."""
        return min(self._widest_window, self.room(0) * 3 // 4)

    def room(self, taken: int) -> int:
        """How many pieces of context fit beside `taken` pieces of text."""
        return self.framing.room(taken)

    def windows(self, units: Units) -> list[Window]:
        return cut_windows(units, self.window)

    def row(
        self,
        pieces: Sequence[Sequence[int]],
        hints: Sequence[int] = (),
        context: Sequence[int] = (),
    ) -> Row:
        """Units, given by their pieces and hints, then a context that is read but not labelled."""
        ids, types = self.framing.frame(list(chain.from_iterable(pieces)), context)
        positions = list(accumulate(map(len, pieces[:-1]), initial=len(self.framing.opening)))
        piece_hints = [NO_HINT] * len(ids)
        for start, unit, hint in zip(positions, pieces, hints, strict=False):
            piece_hints[start : start + len(unit)] = [hint] * len(unit)
        return Row(ids, types, piece_hints, positions)

    def encode(self, rows: Sequence[Row]) -> Tensor:
        """[rows, pieces, width]"""
        ids = pad([row.ids for row in rows], self.framing.padding_id, self.device)
        embedded = self.encoder.get_input_embeddings()(ids)
        if self.label_embedding is not None:
            hints = pad([row.hints for row in rows], NO_HINT, self.device)
            embedded = embedded + self.label_embedding(hints)
        inputs = {"attention_mask": pad([[1] * len(row.ids) for row in rows], 0, self.device)}
        if self.framing.second_type:
            inputs["token_type_ids"] = pad([row.types for row in rows], 0, self.device)
        return self.encoder(inputs_embeds=embedded, **inputs).last_hidden_state

    @torch.no_grad()
    def score(self, rows: Sequence[Row]) -> list[Scores]:
        """Each row's [units, ...]. In full precision, so that batching changes no prediction."""
        scores = {}
        for group in by_length(list(map(len, rows)), pieces_per_pass(self.device)):
            padded = self._score_together([rows[index] for index in group])
            for index, row_scores in zip(group, padded, strict=True):
                scores[index] = row_scores[: len(rows[index].positions)]
        return [scores[index] for index in range(len(rows))]

    def read(self, texts: Sequence[Units]) -> list[Outcome]:
        """One outcome a text, joined from its windows, so that no window edge cuts an entity."""
        places = [(n, window) for n, units in enumerate(texts) for window in self.windows(units)]
        scored = self.score([self.row(texts[n].pieces[w.start : w.end]) for n, w in places])
        cores: list[list[np.ndarray]] = [[] for _ in texts]
        for (n, window), scores in zip(places, scored, strict=True):
            cores[n].append(scores[window.core_within])
        return [self.outcome(parts) for parts in cores]
