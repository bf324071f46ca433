"""Rows of like length, padded together."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor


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


def pieces_per_pass(device: torch.device) -> int:
    """Bounds memory whatever the batch size. On a CPU, larger passes only add padding."""
    return 8192 if device.type == "cuda" else 1024


def pad(rows: Sequence[Sequence[float]], filler: float, device: torch.device) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=device)
