"""An encoder's size, from its config alone, so that a wrong name is found before any training."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from relook.errors import RelookError
from relook.io import read_json
from relook.settings import EncoderSettings, Settings


class Size(NamedTuple):
    layers: int
    width: int


def encoder_size(settings: EncoderSettings) -> Size | None:
    """None for a config that gives its size under other names."""
    name = settings.name
    try:
        config = read_json(_config_file(name))
    except Exception as error:  # The hub's client raises its own errors and its transport's.
        raise RelookError(
            f"encoder.name: cannot find {name!r} ({type(error).__name__}). "
            "Name a Hugging Face encoder that this machine can reach, or a folder that holds one."
        ) from error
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


def _config_file(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name, "config.json")
    cached = try_to_load_from_cache(name, "config.json")
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json"))
