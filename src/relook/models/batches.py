"""Rows of like length, padded together."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def by_length(lengths: Sequence[int], max_pieces: int) -> Iterator[list[int]]:
    """Groups of indices, shortest rows first, that hold at most `max_pieces` once padded."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > max_pieces:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def pad(rows: Sequence[Sequence[float]], filler: float, device: torch.device) -> Tensor:
    """Whole numbers if the filler is one."""
    kind = np.float32 if isinstance(filler, float) else np.int64
    padded = np.full((len(rows), max(map(len, rows))), filler, kind)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return send(torch.from_numpy(padded), device)


def pad_scores(rows: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Each [units, ...], to [rows, units, ...]."""
    return send(pad_sequence(list(map(torch.from_numpy, rows)), batch_first=True), device)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy need not wait for the GPU to finish the batch before."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
