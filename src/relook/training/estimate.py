"""A rough training time, from the encoder's size and this machine's speed at matrix products."""

import time

import torch

from relook.models.encoder_config import encoder_size
from relook.models.hardware import best_device, training_precision
from relook.settings import Settings

_PIECES_A_UNIT = 1.2
_PROMPT_PIECES = 15
_QUESTIONS_A_TEXT = 0.8
_QUESTIONS_A_SWAP, _PIECES_A_SWAP = 0.5, 30
_SHARE_OF_PEAK_SPEED = 0.6
_START_SECONDS_A_STAGE = 5


def training_seconds(
    settings: Settings, *, texts: int, units: int, subjects: int, names: int, unlabelled: float = 0
) -> float | None:
    """None without the encoder.

    `subjects` counts the entities that may start a relation, and `names` the distinct mentions.
    `unlabelled` is a multiple of train.
    """
    if (size := encoder_size(settings.encoder)) is None:
        return None
    layers, width = size
    pieces = units * _PIECES_A_UNIT + (_PROMPT_PIECES if settings.task == "span" else 2) * texts
    knowledge = settings.fusion.knowledge_pieces * texts if settings.knowledge.files else 0
    an_epoch = pieces + subjects * min(pieces / texts, settings.encoder.window)
    swappable = names if settings.task == "tagger" else 0
    an_excerpt = min(pieces / texts, _PIECES_A_SWAP)
    total = settings.train.epochs * an_epoch
    if settings.profile == "fast":  # The teacher's one reading costs a third of an epoch.
        epochs = 1 / 3 + settings.fast.epochs * settings.fast.layers / layers
        swapped = settings.fast.swaps * swappable * an_excerpt
        total += epochs * (an_epoch * (1 + unlabelled) + swapped)
    if settings.folds:
        total += (len(settings.folds) - 1) * settings.jackknife.epochs * pieces
        total += settings.fusion.epochs * _QUESTIONS_A_TEXT * (pieces + knowledge)
        swaps, a_swap = settings.fusion.swaps * swappable, an_excerpt + knowledge / texts
        total += settings.fusion.epochs * _QUESTIONS_A_SWAP * swaps * a_swap
    # A layer has 12 * width^2 weights, and training costs 6 operations a weight and piece.
    operations = 6 * 12 * width**2 * layers * total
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
