"""Running an encoder that was exported in int8. A tagger's export holds its head too."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import getpid
from pathlib import Path

import numpy as np
import onnxruntime

from relook.arrays import Floats, Ints
from relook.models.passes import thread_count
from relook.models.rows import HINT, ID, PRESENT, TYPE, Batch

# What a run holds then stays in one core's cache.
_PIECES_A_RUN = 256


class Int8Encoder:
    runtime = "int8"

    def __init__(self, file: Path, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Opening is slow, and leaves Python free for the work in `meanwhile`."""
        # A run for each core is quickest. Only with too few runs do the cores share one.
        with ThreadPoolExecutor() as pool:
            alone = pool.submit(_session, file, 1)
            self._threads, self._process = thread_count(), getpid()
            shared = pool.submit(_session, file, self._threads) if self._threads > 1 else alone
            self._on_one_core = alone.result()
            meanwhile()  # No sooner: if it holds the GIL, the other session could not begin.
        self._on_all_cores = shared.result()
        self._inputs = [given.name for given in self._on_one_core.get_inputs()]
        noted = self._on_one_core.get_modelmeta().custom_metadata_map
        self.widths = int(noted["embedding"]), int(noted["hidden"])

    def __call__(self, pieces: Ints, names: Floats) -> Floats:
        """[rows, pieces, width]. A run holds rows of one length, so no padding is computed."""
        given = {"ids": pieces[..., ID], "types": pieces[..., TYPE], "hints": pieces[..., HINT]}
        columns = given | {"names": names}
        runs = _runs(pieces[..., PRESENT].sum(1))
        inputs = [
            {name: columns[name][rows, :size] for name in self._inputs} for rows, size in runs
        ]
        threads = self._threads if getpid() == self._process else 1  # A fork has no workers.
        if len(runs) < max(threads, 2) or threads == 1:
            session = self._on_all_cores if threads > 1 else self._on_one_core
            outputs = [session.run(None, one) for one in inputs]
        else:
            with ThreadPoolExecutor(threads) as pool:
                outputs = list(pool.map(self._on_one_core.run, [None] * len(runs), inputs))
        whole = np.zeros((*pieces.shape[:2], outputs[0][0].shape[-1]), np.float32)
        for (rows, size), (output,) in zip(runs, outputs, strict=True):
            whole[rows, :size] = output
        return whole

    def start(self, batch: Batch) -> Callable[[], Floats]:
        """As a tagger's network: tag log-probabilities, [tokens, tags]."""
        logits = self(batch["pieces"], batch["names"])
        scores = logits.reshape(-1, logits.shape[-1])[batch["places"]]
        scores -= scores.max(1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(1, keepdims=True))
        return lambda: scores


def _runs(lengths: Ints) -> list[tuple[Ints, int]]:
    """Rows and their length. The largest go first, so that the cores finish together."""
    runs = []
    for length in np.unique(lengths).tolist():
        rows, size = np.flatnonzero(lengths == length), max(_PIECES_A_RUN // length, 1)
        runs += [(rows[start : start + size], length) for start in range(0, len(rows), size)]
    return sorted(runs, key=lambda run: -len(run[0]) * run[1])


def _session(file: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Errors are raised as well.
    options.enable_mem_pattern = False  # It would keep a plan for every shape.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
