"""Hugging Face encoders and their tokenizers: the only module that knows transformers.

It imports that late, since it takes seconds and a model in int8 has no use for it.
"""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer, normalizers

from relook.errors import RelookError, warn
from relook.models.encoder_config import not_an_encoder
from relook.models.rows import Framing
from relook.settings import EncoderSettings

# Their every layer attends to the whole input, so their mask is the padding alone.
_FULL_ATTENTION = {"albert", "bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}


class Widths(NamedTuple):
    embedding: int
    hidden: int


def fetch_encoder(settings: EncoderSettings) -> tuple[Any, Tokenizer, Framing]:
    """A pretrained encoder from the hub or a folder, optionally only its first layers."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()  # Unused layers and heads are expected.
    logging.disable_progress_bar()
    name, pinned = settings.name, {"revision": settings.revision, "trust_remote_code": False}
    try:
        config = AutoConfig.from_pretrained(name, **pinned)
        _keep_first_layers(config, settings.layers, name)
        tokenizer = AutoTokenizer.from_pretrained(name, **pinned)
        encoder, loaded = AutoModel.from_pretrained(
            name,
            config=config,
            dtype=torch.float32,
            use_kernels=False,  # Or training on a GPU would download code from the hub, and run it.
            output_loading_info=True,
            **pinned,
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
    if not _reads_ahead(encoder):
        raise not_an_encoder(name)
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


def attention_mask(encoder: Any, present: torch.Tensor) -> torch.Tensor:
    """Given only the padding, transformers waits for the GPU to say whether there is any."""
    config = encoder.config
    is_plain = config.model_type in _FULL_ATTENTION and config._attn_implementation == "sdpa"
    return present[:, None, None].bool() if present.is_cuda and is_plain else present


@torch.no_grad()
def _reads_ahead(encoder: Any) -> bool:
    """A decoder's first piece is the same whatever follows it."""
    first, other = encoder(input_ids=torch.tensor([[5, 6, 7], [5, 8, 9]])).last_hidden_state[:, 0]
    return not torch.allclose(first, other, atol=1e-6)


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
    positions = getattr(config, "max_position_embeddings", -1)
    positions = positions - 2 if positions > 0 else 512  # XLNet says -1 for no limit.
    return Framing(
        opening=ids[: first[0]],
        separator=ids[first[-1] + 1 : second[0]],
        closing=ids[second[-1] + 1 :],
        second_type=pair["token_type_ids"][second[0]] if has_types else 0,
        padding_id=tokenizer.pad_token_id or 0,
        unknown_id=tokenizer.unk_token_id or 0,
        max_pieces=min(tokenizer.model_max_length, positions),
    )
