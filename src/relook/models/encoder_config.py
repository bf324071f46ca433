"""What an encoder's config alone says, so that a wrong name is found before any training."""

import re
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from relook.errors import RelookError
from relook.io import read_json
from relook.settings import EncoderSettings, Settings

_DECODER = re.compile(r"ForCausalLM|GPT\w*LMHead")


class Size(NamedTuple):
    layers: int
    width: int


def encoder_size(settings: EncoderSettings) -> Size | None:
    """None for a config that gives its size under other names."""
    name, config = settings.name, read_json(_config_file(settings))
    if config.get("is_decoder") or _DECODER.search(" ".join(config.get("architectures") or ())):
        raise not_an_encoder(name)
    layers = config.get("num_hidden_layers") or config.get("n_layers")
    width = config.get("hidden_size") or config.get("dim")
    if layers and (settings.layers or 0) > layers:
        raise RelookError(
            f"encoder.layers is {settings.layers}, but {name} has {layers}. Lower it."
        )
    return Size(settings.layers or layers, width) if layers and width else None


def check_encoders(settings: Settings) -> None:
    size = encoder_size(settings.encoder)
    if size and settings.profile == "fast" and settings.fast.layers >= size.layers:
        raise RelookError(
            f"fast.layers is {settings.fast.layers}, and the base model has {size.layers}, so the "
            "student would be no quicker. Lower it."
        )


def hub_revision(settings: EncoderSettings) -> str | None:
    """The commit that this machine has, or gets now, of an encoder on the hub."""
    return None if Path(settings.name).is_dir() else _config_file(settings).parent.name


def not_an_encoder(name: str) -> RelookError:
    return RelookError(
        f"encoder.name: {name!r} is a decoder. It reads only leftwards, so it would see neither "
        "the rest of a name nor the knowledge. Choose an encoder, such as FacebookAI/roberta-base."
    )


def _config_file(settings: EncoderSettings) -> Path:
    name, revision = settings.name, settings.revision
    try:
        if Path(name).is_dir():
            file = Path(name, "config.json")
        else:
            cached = try_to_load_from_cache(name, "config.json", revision=revision)
            if not isinstance(cached, str):
                cached = hf_hub_download(name, "config.json", revision=revision)
            file = Path(cached)
        read_json(file)
    except Exception as error:  # The hub's client raises its own errors and its transport's.
        raise RelookError(
            f"encoder.name: cannot find {name!r}{f' at {revision}' if revision else ''} "
            f"({type(error).__name__}). Name a Hugging Face encoder that this machine can reach "
            "(a gated one needs HF_TOKEN), or a folder that holds one."
        ) from error
    return file
