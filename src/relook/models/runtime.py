"""Running an exported encoder."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from relook.models.encoder import Widths
from relook.models.rows import Row

# The fields of a row that the graph may read.
INPUTS = ("ids", "types", "hints")
# What it gives for each piece. Before model format 4, always the hidden state.
HIDDEN, SCORES = "hidden", "scores"
# What a run holds then stays in one core's cache.
_PIECES_A_RUN = 256


class Int8Encoder:
    def __init__(self, file: Path) -> None:
        """It uses as many threads as torch does, so OMP_NUM_THREADS limits both."""
        self._threads = torch.get_num_threads()
        # A run for each core is quickest. Only with too few runs do the cores share one.
        sessions = {threads: _session(file, threads) for threads in {1, self._threads}}
        self._on_one_core, self._on_all_cores = sessions[1], sessions[self._threads]
        self._inputs = [given.name for given in self._on_one_core.get_inputs()]
        self.has_head = self._on_one_core.get_outputs()[0].name == SCORES

    @property
    def widths(self) -> Widths | None:
        """None before model format 4."""
        noted = self._on_one_core.get_modelmeta().custom_metadata_map
        return Widths(*(int(noted[name]) for name in Widths._fields)) if noted else None

    def __call__(self, rows: Sequence[Row]) -> Tensor:
        """[rows, pieces, width]. A run holds rows of one length, so no padding is computed."""
        runs = _runs([len(row.ids) for row in rows])
        inputs = [
            {name: np.array([getattr(rows[n], name) for n in run]) for name in self._inputs}
            for run in runs
        ]
        if len(runs) < max(self._threads, 2):
            outputs = [self._on_all_cores.run(None, one) for one in inputs]
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                outputs = list(pool.map(self._on_one_core.run, [None] * len(runs), inputs))
        longest, width = max(len(row.ids) for row in rows), outputs[0][0].shape[-1]
        hidden = np.zeros((len(rows), longest, width), np.float32)
        for run, (output,) in zip(runs, outputs, strict=True):
            hidden[run, : output.shape[1]] = output
        return torch.from_numpy(hidden)


def _runs(lengths: Sequence[int]) -> list[list[int]]:
    """Groups of indices. The largest go first, so that the cores finish together."""
    runs = []
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    for length, alike in groupby(order, key=lengths.__getitem__):
        indices, size = list(alike), max(_PIECES_A_RUN // length, 1)
        runs += [indices[start : start + size] for start in range(0, len(indices), size)]
    return sorted(runs, key=lambda run: -len(run) * lengths[run[0]])


def _session(file: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Errors are raised as well.
    options.enable_mem_pattern = False  # It would keep a plan for every shape.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no narrower class.
        raise ValueError(f"{file.name}: {error}") from error
