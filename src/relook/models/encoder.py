"""Hugging Face encoders and their tokenizers: the only module that knows transformers.

It imports that late, since it takes seconds and a model in int8 has no use for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer, normalizers

from relook.errors import RelookError, warn


class Widths(NamedTuple):
    embedding: int
    hidden: int


@dataclass(frozen=True)
class Framing:
    """How an encoder wants its input: the special ids around one or two texts, and its limit."""

    opening: list[int]
    separator: list[int]
    closing: list[int]
    second_type: int
    padding_id: int
    unknown_id: int
    max_pieces: int

    def room(self, taken: int) -> int:
        """How many pieces of a second text fit beside `taken` pieces of a first."""
        return self.max_pieces - taken - len(self.opening + self.separator + self.closing)

    def frame(self, first: Sequence[int], second: Sequence[int]) -> tuple[list[int], list[int]]:
        """Piece ids and segment types."""
        head = [*self.opening, *first, *(self.separator if second else self.closing)]
        tail = [*second, *self.closing] if second else []
        return head + tail, [0] * len(head) + [self.second_type] * len(tail)


def fetch_encoder(name: str, layers: int | None) -> tuple[Any, Tokenizer, Framing]:
    """A pretrained encoder from the hub or a folder, optionally only its first layers."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()  # Unused layers and heads are expected.
    logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        _keep_first_layers(config, layers, name)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        encoder, loaded = AutoModel.from_pretrained(
            name,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            use_kernels=False,  # Or training on a GPU would download code from the hub, and run it.
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        raise RelookError(
            f"encoder.name: cannot load {name!r} ({str(error).splitlines()[0]}). "
            "Name a Hugging Face encoder that this machine can reach, or a folder that holds one."
        ) from error
    if not tokenizer.is_fast or config.is_encoder_decoder:
        raise RelookError(
            f"encoder.name: {name!r} is not an encoder with a fast tokenizer. Choose one that is."
        )
    encoder = _without_pooler(encoder)
    if missing := sorted(encoder.state_dict().keys() & loaded["missing_keys"]):
        warn(
            f"encoder.name: {name!r} lacks {len(missing)} of the encoder's weights, such as "
            f"{missing[0]}, so they start untrained. Check that its config.json fits its weights."
        )
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    _lower_case_if_capitals_are_unknown(backend, tokenizer.unk_token_id)
    return encoder, backend, _find_framing(tokenizer, config)


def empty_encoder(folder: Path) -> Any:
    """The encoder that `folder/config.json` describes, waiting for its weights."""
    from transformers import AutoConfig, AutoModel
    from transformers.initialization import no_init_weights

    config = AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    with no_init_weights():
        encoder = AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    return _without_pooler(encoder)


def widths_of(encoder: Any) -> Widths:
    return Widths(encoder.get_input_embeddings().embedding_dim, encoder.config.hidden_size)


def _keep_first_layers(config: Any, layers: int | None, name: str) -> None:
    if layers is None:
        return
    if layers > config.num_hidden_layers:
        raise RelookError(
            f"encoder.layers is {layers}, but {name} has {config.num_hidden_layers}. Lower it."
        )
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]


def _without_pooler(encoder: Any) -> Any:
    if hasattr(encoder, "pooler"):
        encoder.pooler = None
    return encoder


def _lower_case_if_capitals_are_unknown(tokenizer: Tokenizer, unknown_id: int | None) -> None:
    """bert-base-chinese has no capitals in its vocabulary, yet does not lower-case."""
    if unknown_id in tokenizer.encode("A", add_special_tokens=False).ids:
        steps = [] if tokenizer.normalizer is None else [tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Lowercase()])


def _find_framing(tokenizer: Any, config: Any) -> Framing:
    pair = tokenizer("a", "b", return_token_type_ids=True)
    ids, owners = pair["input_ids"], pair.sequence_ids()
    first, second = ([n for n, owner in enumerate(owners) if owner == text] for text in (0, 1))
    has_types = getattr(config, "type_vocab_size", 0) > 1
    # RoBERTa and its kin keep two positions for themselves.
    positions = getattr(config, "max_position_embeddings", 514) - 2
    return Framing(
        opening=ids[: first[0]],
        separator=ids[first[-1] + 1 : second[0]],
        closing=ids[second[-1] + 1 :],
        second_type=pair["token_type_ids"][second[0]] if has_types else 0,
        padding_id=tokenizer.pad_token_id or 0,
        unknown_id=tokenizer.unk_token_id or 0,
        max_pieces=min(tokenizer.model_max_length, positions),
    )
