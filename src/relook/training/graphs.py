"""Passes of training as CUDA graphs. A small batch otherwise leaves a GPU waiting for Python."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Tensors = dict[str, Tensor]


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensors


class Graphs:
    """Runs `work` on batches of a few shapes. Its results must go into tensors that stay put."""

    def __init__(self, work: Callable[[Tensors], None]) -> None:
        self._work = work
        self._graphs: dict[tuple[object, ...], _Graph | None] = {}
        self._pool = torch.cuda.graph_pool_handle()  # Only one runs at a time.
        self._stream = torch.cuda.Stream()

    def run(self, batch: Tensors) -> None:
        """A shape's first batch runs plainly, and its second is captured."""
        shape = tuple((one.shape, one.dtype) for one in batch.values())
        if shape not in self._graphs:
            self._graphs[shape] = None
            return self._work(batch)
        graph, inputs = self._graphs[shape] = self._graphs[shape] or self._captured(batch)
        for name, given in batch.items():
            inputs[name].copy_(given)
        return graph.replay()

    def _captured(self, batch: Tensors) -> _Graph:
        graph, inputs = torch.cuda.CUDAGraph(), {name: one.clone() for name, one in batch.items()}
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._work(inputs)
        return _Graph(graph, inputs)


def never_waits(work: Callable[[], None]) -> bool:
    """Whether the host never waits for the GPU within it, which a graph could not hold."""
    with warnings.catch_warnings(action="ignore"):  # That the mode is a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        work()
    except RuntimeError as error:
        if "synchroniz" not in str(error):
            raise
        return False
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return True
