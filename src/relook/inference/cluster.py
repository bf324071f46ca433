"""Prediction on a Ray cluster, with one model for each worker."""

import logging
import os
import pickle
import socket
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from relook.corpus.unlabelled import Input
from relook.document import Document
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.inference.folder import read_model_manifest
from relook.models.families import WEIGHTS_FILE

Answered = tuple[list[Input], list[Document]]


def answered(extractor: Extractor, batch: list[Input], explain: bool) -> Answered:
    """The batch, and a document for each of its records."""
    texts = [record["text"] for record in batch if isinstance(record, dict)]
    return batch, extractor.predict(texts, explain=explain)


def answered_on_ray(
    address: str, extractor: Extractor, batches: Iterable[list[Input]], explain: bool
) -> Generator[Answered, None, None]:
    """In order. A batch is one row, pickled, since users' records share no schema."""
    with _connected(address) as ray:
        import pyarrow

        # The object store spills to disk, so the input need not fit in memory.
        blocks = [ray.put(pyarrow.table({"pickled": [pickle.dumps(one)]})) for one in batches]
        if not blocks:
            return
        resources = ray.cluster_resources()
        kind = "GPU" if resources.get("GPU") and _can_use_a_gpu(extractor) else "CPU"
        if not (count := min(int(resources.get(kind, 0)), len(blocks))):
            raise RelookError(f"Ray at {address} has no CPU to work on. Add a worker node.")
        results = ray.data.from_arrow_refs(blocks).map_batches(
            _Worker,
            fn_constructor_args=(pickle.dumps(extractor), explain),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=count, max_size=count),
            num_cpus=1,
            num_gpus=int(kind == "GPU"),
        )
        for row in results.iter_rows():
            if isinstance(result := pickle.loads(row["pickled"]), RelookError):
                raise result
            yield result


class _Worker:
    def __init__(self, model: bytes, explain: bool) -> None:
        self._model, self._explain = model, explain

    def __call__(self, rows: dict[str, Any]) -> Any:
        import pyarrow

        return pyarrow.table({"pickled": [self._answer(row) for row in rows["pickled"]]})

    def _answer(self, batch: bytes) -> bytes:
        """An error goes back as a result: raised, it would come wrapped in tracebacks."""
        try:
            extractor = pickle.loads(self._model)  # A process opens the folder only once.
            return pickle.dumps(answered(extractor, pickle.loads(batch), self._explain))
        except RelookError as error:
            return pickle.dumps(error)


def _can_use_a_gpu(extractor: Extractor) -> bool:
    assert extractor.folder
    has_weights = (extractor.folder / "base" / WEIGHTS_FILE).is_file()
    return has_weights and not read_model_manifest(extractor.folder).exported


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Or Ray's core would log an error about Ray Data's own actors at every start.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    import ray
    import ray.data

    if address != "auto":
        _check_reachable(address)
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error).split())[:300]
        raise RelookError(f"--ray {address}: cannot join the cluster. {cause}") from error
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    try:
        yield ray
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2][:300]
        raise RelookError(
            f"a worker of Ray at {address} failed ({cause}). Check that each node has this "
            "version of Relook, and the memory for a model a worker."
        ) from error
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would try for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.path or not (parts.hostname and parts.port):
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise RelookError(
            f"--ray {address}: no cluster answers ({error}). Give the address that "
            "`ray start --head` printed, or auto."
        ) from error
