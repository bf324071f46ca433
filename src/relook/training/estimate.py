"""A rough training time, from the encoder's size and this machine's speed at matrix products."""

import time
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from relook.errors import warn
from relook.models.hardware import best_device, training_precision
from relook.settings import Settings
from relook.storage import read_json

_PIECES_A_UNIT = 1.2
_QUESTIONS_A_TEXT = 0.8
_SHARE_OF_PEAK_SPEED = 0.6
_START_SECONDS_A_STAGE = 5


def training_seconds(settings: Settings, *, texts: int, units: int) -> float | None:
    """None if the encoder's size cannot be found."""
    name = settings.encoder.name
    try:
        file = (
            Path(name, "config.json")
            if Path(name).is_dir()
            else hf_hub_download(name, "config.json")
        )
        config = read_json(Path(file))
        layers = settings.encoder.layers or config.get("num_hidden_layers") or config["n_layers"]
        width = config.get("hidden_size") or config["dim"]
    except Exception as error:  # The hub's client raises its own errors and its transport's.
        warn(f"encoder.name: cannot find {name!r} ({type(error).__name__}). Check the name.")
        return None
    pieces = units * _PIECES_A_UNIT + 2 * texts
    knowledge = settings.fusion.knowledge_pieces * texts if settings.knowledge.files else 0
    first_looks = settings.train.epochs + (len(settings.folds) - 1) * settings.jackknife.epochs
    second_look = settings.fusion.epochs * _QUESTIONS_A_TEXT * (pieces + knowledge)
    # A layer has 12 * width^2 weights, and training costs 6 operations a weight and piece.
    operations = 6 * 12 * width**2 * layers * (first_looks * pieces + second_look)
    starts = _START_SECONDS_A_STAGE * (2 * len(settings.folds) + 6)
    return operations / (_SHARE_OF_PEAK_SPEED * _operations_a_second()) + starts


def _operations_a_second() -> float:
    device, size = best_device(), 1024
    matrix = torch.ones(size, size, device=device, dtype=training_precision(device))

    def seconds() -> float:
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        return time.perf_counter() - started

    return 2 * size**3 / min(seconds() for _ in range(10))
