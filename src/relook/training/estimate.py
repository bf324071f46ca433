"""A rough training time, from the encoder's size and this machine's speed at matrix products."""

import time
from collections.abc import Sequence

from relook.document import Document
from relook.models.encoder_config import encoder_size
from relook.models.schema import find_schema
from relook.settings import Settings
from relook.training.checks import plain_splitter

_PIECES_A_TOKEN = 1.2
_PROMPT_PIECES = 15
_QUESTIONS_A_TEXT = 0.8
_QUESTIONS_A_SWAP, _PIECES_A_SWAP = 0.5, 30
_READING = 1 / 3  # What reading a text costs, against learning from it.
_SHARE_OF_PEAK_SPEED = 0.6


def training_operations(
    settings: Settings,
    train: Sequence[Document],
    dev: Sequence[Document],
    unlabelled: Sequence[str],
) -> dict[str, float]:
    """Of each stage that trains. Empty if the encoder's config does not give its size."""
    if (size := encoder_size(settings.encoder)) is None:
        return {}
    (layers, width), texts, is_span = size, len(train), settings.task == "span"
    some = [document.text for document in train[:: texts // 1000 + 1]]
    tokens = len(plain_splitter(train, settings.encoder).split(some)) * texts / len(some)
    pieces = tokens * _PIECES_A_TOKEN + (_PROMPT_PIECES if is_span else 2) * texts
    entities = [entity for document in train for entity in document.entities]
    tails = find_schema(train).tails if is_span else {}
    subjects = sum(bool(tails.get(entity.label)) for entity in entities)
    an_epoch = pieces + subjects * min(pieces / texts, settings.encoder.window)
    a_character = an_epoch / sum(len(document.text) for document in train)
    more = a_character * sum(map(len, unlabelled))
    # Dev is scored after each epoch, which for a small corpus can outweigh the learning.
    scoring = _READING * a_character * sum(len(document.text) for document in dev)
    scoring *= 1 + settings.train.average
    swappable = 0 if is_span else len({(entity.text, entity.label) for entity in entities})
    an_excerpt = min(pieces / texts, _PIECES_A_SWAP)

    read = {"train_base": settings.train.epochs * (an_epoch + scoring)}
    if unlabelled and settings.train.self_training:
        from relook.training.distillation import self_training_epochs  # Imports torch.

        epochs = self_training_epochs(texts + len(unlabelled))
        read["train_base"] += _READING * more + epochs * (an_epoch + more + scoring)
    if settings.uses_names and settings.names.control:
        read["train_control"] = read["train_base"]
    if settings.profile == "fast":
        swapped = settings.fast.swaps * swappable * an_excerpt
        share, taught = settings.fast.epochs * settings.fast.layers / layers, more + swapped
        read["distil"] = _READING * taught + share * (an_epoch + taught + scoring)
    for fold in settings.folds:
        seen = 1 - 1 / len(settings.folds)
        read[f"train_fold@{fold}"] = settings.jackknife.epochs * (seen * pieces + scoring)
    if settings.folds:
        facts = settings.fusion.knowledge_pieces if settings.knowledge.files else 0
        asked = _QUESTIONS_A_TEXT * (pieces + facts * texts)
        swapped = _QUESTIONS_A_SWAP * settings.fusion.swaps * swappable * (an_excerpt + facts)
        read["train_fusion"] = settings.fusion.epochs * (
            asked + swapped + scoring * asked / an_epoch
        )
    # A layer has 12 * width^2 weights, and training costs 6 operations a weight and piece.
    return {stage: 6 * 12 * width**2 * layers * count for stage, count in read.items()}


def machine_speed() -> float:
    """The operations a second that training can expect here."""
    import torch

    from relook.models.hardware import best_device, training_precision

    device, size = best_device(), 1024
    matrix = torch.ones(size, size, device=device, dtype=training_precision(device))

    def seconds() -> float:
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        return time.perf_counter() - started

    return _SHARE_OF_PEAK_SPEED * 2 * size**3 / min(seconds() for _ in range(10))
