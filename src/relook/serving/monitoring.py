"""What Prometheus sees of a server. No text is among it."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from relook.document import Document


class Monitor:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("relook_requests", "Requests, by status", ["status"], registry=own)
        self.seconds = Histogram("relook_request_seconds", "Time to an answer", registry=own)
        self.open = Gauge("relook_open_requests", "Requests waiting or being read", registry=own)
        self._texts = Counter("relook_texts", "Texts read", registry=own)
        self._fallbacks = Counter("relook_fallbacks", "Texts denied a second look", registry=own)
        self._batches = Histogram(
            "relook_batch_requests", "Requests a batch", buckets=(1, 2, 4, 8, 16, 32), registry=own
        )

    def count_batch(self, requests: int) -> None:
        self._batches.observe(requests)

    def count_answer(self, documents: Sequence[Document]) -> None:
        self._texts.inc(len(documents))
        self._fallbacks.inc(sum(bool(document.fallback) for document in documents))
