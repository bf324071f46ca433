"""Texts from concurrent requests, read together, and short requests before long ones."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from relook.document import Document
from relook.progress import between_passes
from relook.serving.monitoring import Monitor

if TYPE_CHECKING:
    from relook.inference.extractor import Extractor

# The longest request of each lane but the last, in characters. A lane reads one batch at a time,
# so memory is bounded, and a request queues only behind those of about its own size.
_LANE_LIMITS = (8_000, 100_000)
# A shorter batch that takes longer than this is waiting for a search server, not computing.
_YIELD_SECONDS = 1


class _AbandonedError(Exception):
    """Nobody waits for the batch any more."""


@dataclass(eq=False)
class _Job:
    texts: Sequence[str]
    explain: bool
    size: int
    answer: asyncio.Future[list[Document]] = field(default_factory=asyncio.Future)


class _Lane:
    def __init__(self) -> None:
        self.waiting: list[_Job] = []
        self.arrival = asyncio.Event()
        self.idle = threading.Event()
        self.idle.set()

    def take(self, characters: int) -> list[_Job]:
        """The oldest request, and those that fit beside it."""
        batch = [self.waiting.pop(0)]
        characters -= batch[0].size
        for job in list(self.waiting):
            if job.explain == batch[0].explain and job.size <= characters:
                self.waiting.remove(job)
                batch.append(job)
                characters -= job.size
        return batch


class Batcher:
    """No request waits for company: a batch is whatever arrived during the one before."""

    def __init__(self, model: "Extractor", monitor: Monitor) -> None:
        self._model = model
        self._monitor = monitor
        self._lanes = [_Lane() for _ in range(len(_LANE_LIMITS) + 1)]

    async def predict(self, texts: Sequence[str], *, explain: bool = False) -> list[Document]:
        """Cancelling this drops the work, at the encoder's next pass if it has begun."""
        job = _Job(texts, explain, sum(len(text) + 1 for text in texts))
        lane = self._lanes[sum(job.size > limit for limit in _LANE_LIMITS)]
        lane.waiting.append(job)
        lane.arrival.set()
        try:
            return await job.answer
        finally:
            if job in lane.waiting:
                lane.waiting.remove(job)

    async def work(self) -> None:
        await asyncio.gather(*map(self._work_in, self._lanes))

    async def _work_in(self, lane: _Lane) -> None:
        while await lane.arrival.wait():
            while lane.waiting:
                lane.idle.clear()
                await self._run(lane, lane.take(self._model.batch_characters))
                lane.idle.set()  # Longer lanes get a pass for each batch here, so none starves.
            lane.arrival.clear()

    async def _run(self, lane: _Lane, jobs: list[_Job]) -> None:
        if not (jobs := [job for job in jobs if not job.answer.cancelled()]):
            return
        between_passes.set(partial(self._give_way, lane, jobs))
        texts = [text for job in jobs for text in job.texts]
        try:
            documents = await asyncio.to_thread(self._model.predict, texts, explain=jobs[0].explain)
        except Exception as error:
            if len(jobs) > 1:
                for job in jobs:  # One request's failure is not its neighbours'.
                    await self._run(lane, [job])
            elif not jobs[0].answer.cancelled():
                jobs[0].answer.set_exception(error)
            return
        self._monitor.count_batch(len(jobs))
        remaining = iter(documents)
        for job in jobs:
            own = list(islice(remaining, len(job.texts)))
            if not job.answer.cancelled():
                job.answer.set_result(own)

    def _give_way(self, lane: _Lane, jobs: list[_Job]) -> None:
        """Runs in the predicting thread, between the encoder's passes."""
        for shorter in self._lanes[: self._lanes.index(lane)]:
            shorter.idle.wait(_YIELD_SECONDS)
        if all(job.answer.cancelled() for job in jobs):
            raise _AbandonedError
