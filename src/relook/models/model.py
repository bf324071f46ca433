"""What the tagger and the span extractor share: an encoder that reads a text window by window."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from relook.document import Entity
from relook.io import read_json, write_json
from relook.models.alignment import Outcome
from relook.models.arithmetic import attending, scoring
from relook.models.batches import by_length, pad
from relook.models.dropout import use_quick_dropout
from relook.models.encoder import Framing, Widths, empty_encoder, widths_of
from relook.models.hardware import best_device
from relook.models.passes import PassSize
from relook.models.paths import Scores
from relook.models.rows import FIRST_TAG_HINT, NO_HINT, Example, Row
from relook.models.tags import TagSet
from relook.progress import between_passes
from relook.text.units import Splitter, UnitKind, Units
from relook.text.windows import Window, cut_windows

if TYPE_CHECKING:
    from relook.models.runtime import Int8Encoder

INT8_FILE = "encoder-int8.onnx"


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
        widths: Widths | None = None,
    ) -> None:
        """A `hinted` model adds an embedding of each piece's hint to the piece.

        A model in int8 has no `encoder`, and is told its `widths`.
        """
        super().__init__()
        self.encoder, self.widths = encoder, widths or widths_of(encoder)
        use_quick_dropout(self)
        self.framing = framing
        self.tags = TagSet(labels)
        self.unit_kind = units
        self.splitter = Splitter(tokenizer, kind=units, unknown_id=framing.unknown_id)
        self._widest_window = window
        self.pass_size = PassSize()
        self.in_bfloat16 = False
        self._int8_encoder: Int8Encoder | None = None
        self.label_embedding = None
        if hinted:
            # Zeros, so that training starts from the encoder as it is.
            zeros = torch.zeros(FIRST_TAG_HINT + len(self.tags), self.widths.embedding)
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
    def imitation_loss(self, examples: Sequence[Example]) -> Tensor:
        """As `loss`, where the targets are another model's scores."""

    @abstractmethod
    def _score_together(self, rows: Sequence[Row]) -> Tensor:
        """The scores of all rows, with padding."""

    @abstractmethod
    def _each_row(self, scores: Scores, rows: Sequence[Row]) -> Iterable[Scores]:
        """Each row's part of them. Its first axis is the units, and may run on into padding."""

    def decode_together(self, outcomes: Sequence[Any]) -> None:
        """Where a family can, it finds many outcomes' spans at once."""

    def start_from_prior(self, examples: Sequence[Example]) -> None:
        """Before training, a family may set its head to how common each answer is."""

    def constrain(self) -> None:
        """Put parameters back within their bounds after a step of training."""

    @classmethod
    def load(cls, folder: Path, *, int8: bool = False, **options: Any) -> Self:
        """With `int8`, the model is on the CPU and can only predict."""
        description = read_json(folder / cls.description_file)
        framing = Framing(**description.pop("framing"))
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        weights = load_file(folder / "model.safetensors")
        if int8:
            from relook.models.runtime import Int8Encoder  # Training needs no ONNX Runtime.

            exported = Int8Encoder(folder / INT8_FILE)
            widths = exported.widths or widths_of(empty_encoder(folder))
            model = cls(None, tokenizer, framing, widths=widths, **description, **options)
            model._int8_encoder = exported
            weights = {name: w for name, w in weights.items() if not name.startswith("encoder.")}
        else:
            model = cls(empty_encoder(folder), tokenizer, framing, **description, **options)
        model.load_state_dict(weights)
        return model.to("cpu" if int8 else best_device()).eval()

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
    def piece_head(self) -> nn.Sequential | None:
        """A head that scores each piece alone, and so can be exported with the encoder."""
        return None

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
    def runtime(self) -> str:
        return "int8" if self._int8_encoder else self.device.type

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
        """[rows, pieces, width]. An int8 encoder that holds the head gives the head's result."""
        if self._int8_encoder:
            return self._int8_encoder(rows)
        return self.hidden_states(
            pad([row.ids for row in rows], self.framing.padding_id, self.device),
            pad([row.types for row in rows], 0, self.device),
            pad([row.hints for row in rows], NO_HINT, self.device),
            pad([[1] * len(row.ids) for row in rows], 0, self.device),
        )

    def hidden_states(
        self, ids: Tensor, types: Tensor, hints: Tensor, mask: Tensor | None
    ) -> Tensor:
        embedded = self.encoder.get_input_embeddings()(ids)
        if self.label_embedding is not None:
            embedded = embedded + self.label_embedding(hints)
        typed = {"token_type_ids": types} if self.framing.second_type else {}
        with attending(embedded.device):
            read = self.encoder(inputs_embeds=embedded, attention_mask=mask, **typed)
        return read.last_hidden_state

    def score(self, rows: Sequence[Row]) -> list[Scores]:
        """Each row's [units, ...]."""
        return self.pass_size.fitting(self.runtime, partial(self._score_in_passes, rows))

    @torch.no_grad()
    def _score_in_passes(self, rows: Sequence[Row], pieces: int) -> list[Scores]:
        groups = list(by_length(list(map(len, rows)), pieces))
        batches = [[rows[index] for index in group] for group in groups]
        with scoring(self.device, in_bfloat16=self.in_bfloat16):
            # No result is waited for, so each batch is made while a GPU reads the one before.
            results = []
            for batch in batches:
                between_passes.get()()
                results.append(self._score_together(batch).to("cpu", non_blocking=True))
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        scores = {}
        for group, batch, result in zip(groups, batches, results, strict=True):
            for index, padded in zip(group, self._each_row(result.numpy(), batch), strict=True):
                scores[index] = padded[: len(rows[index].positions)]
        return [scores[index] for index in range(len(rows))]

    def read(self, texts: Sequence[Units]) -> list[Outcome]:
        """One outcome a text, joined from its windows, so that no window edge cuts an entity."""
        places = [(n, window) for n, units in enumerate(texts) for window in self.windows(units)]
        scored = self.score([self.row(texts[n].pieces[w.start : w.end]) for n, w in places])
        cores: list[list[np.ndarray]] = [[] for _ in texts]
        for (n, window), scores in zip(places, scored, strict=True):
            cores[n].append(scores[window.core_within])
        outcomes = [self.outcome(parts) for parts in cores]
        self.decode_together(outcomes)
        return outcomes
