"""An encoder under an MLP head that gives each unit a distribution over BIOES tags."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from relook.models.batches import by_length, pad, pieces_per_pass
from relook.models.encoder import Framing, empty_encoder, fetch_encoder
from relook.models.hardware import best_device
from relook.models.lattice import Lattice, Scores
from relook.models.tags import TagSet
from relook.settings import EncoderSettings
from relook.storage import read_json, write_json
from relook.text.units import Splitter, UnitKind, Units
from relook.text.windows import Window, cut_windows


@dataclass(frozen=True)
class Row:
    """One encoder input. `positions` holds the first piece of each unit that gets a tag."""

    ids: list[int]
    types: list[int]
    positions: list[int]


class Tagger(nn.Module):
    def __init__(
        self,
        encoder: Any,
        tokenizer: Tokenizer,
        framing: Framing,
        *,
        labels: list[str],
        units: UnitKind,
        window: int,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.framing = framing
        self.tags = TagSet(labels)
        self.unit_kind = units
        self.splitter = Splitter(tokenizer, kind=units, unknown_id=framing.unknown_id)
        # A quarter of the encoder's input always stays free for knowledge.
        self.window = min(window, framing.room(0) * 3 // 4)
        width = encoder.config.hidden_size
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(width, width), nn.GELU(), nn.Linear(width, len(self.tags))
        )

    @classmethod
    def from_encoder(cls, settings: EncoderSettings, *, labels: list[str], units: UnitKind) -> Self:
        parts = fetch_encoder(settings.name, settings.layers)
        return cls(*parts, labels=labels, units=units, window=settings.window).to(best_device())

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_json(folder / "tagger.json")
        framing = Framing(**description.pop("framing"))
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tagger = cls(empty_encoder(folder), tokenizer, framing, **description)
        tagger.load_state_dict(load_file(folder / "model.safetensors"))
        return tagger.to(best_device()).eval()

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        description = {"labels": self.tags.labels, "units": self.unit_kind, "window": self.window}
        write_json(folder / "tagger.json", {**description, "framing": asdict(self.framing)})
        self.encoder.config.to_json_file(folder / "config.json")
        self.splitter.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        save_file(weights, folder / "model.safetensors")

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def windows(self, units: Units) -> list[Window]:
        return cut_windows(units, self.window)

    def row(self, units: Units, window: Window, context: Sequence[int] = ()) -> Row:
        """A window's pieces, then those of a context that is read but not tagged."""
        pieces = units.pieces[window.start : window.end]
        ids, types = self.framing.frame(list(chain.from_iterable(pieces)), context)
        positions = accumulate(map(len, pieces[:-1]), initial=len(self.framing.opening))
        return Row(ids, types, list(positions))

    def embed(self, rows: Sequence[Row]) -> Tensor:
        """[rows, pieces, width]"""
        ids = pad([row.ids for row in rows], self.framing.padding_id, self.device)
        return self.encoder.get_input_embeddings()(ids)

    def forward(self, rows: Sequence[Row]) -> Tensor:
        """Tag log-probabilities, [rows, units, tags]."""
        inputs = {"attention_mask": pad([[1] * len(row.ids) for row in rows], 0, self.device)}
        if self.framing.second_type:
            inputs["token_type_ids"] = pad([row.types for row in rows], 0, self.device)
        hidden = self.encoder(inputs_embeds=self.embed(rows), **inputs).last_hidden_state
        positions = pad([row.positions for row in rows], 0, self.device)
        return self.head(hidden.take_along_dim(positions[..., None], 1)).float().log_softmax(-1)

    @torch.inference_mode()
    def score(self, rows: Sequence[Row]) -> list[Scores]:
        """Each row's [units, tags]. In full precision, so that batching changes no prediction."""
        scores = {}
        for group in by_length([len(row.ids) for row in rows], pieces_per_pass(self.device)):
            padded = self([rows[index] for index in group]).cpu().numpy()
            for index, row_scores in zip(group, padded, strict=True):
                scores[index] = row_scores[: len(rows[index].positions)]
        return [scores[index] for index in range(len(rows))]

    def read(self, texts: Sequence[Units]) -> list[Lattice]:
        """One lattice a text, joined from its windows, so that no window edge cuts an entity."""
        places = [(n, window) for n, units in enumerate(texts) for window in self.windows(units)]
        scored = self.score([self.row(texts[n], window) for n, window in places])
        joined = [np.empty((len(units), len(self.tags)), np.float32) for units in texts]
        for (n, window), scores in zip(places, scored, strict=True):
            joined[n][window.core] = scores[window.core_within]
        return [Lattice(scores, self.tags) for scores in joined]
