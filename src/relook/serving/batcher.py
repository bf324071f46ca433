"""Texts from concurrent requests, read together."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import islice

from fastapi import HTTPException

from relook.document import Document
from relook.inference.explain import explained
from relook.inference.looks import Looks
from relook.serving.monitoring import Monitor

# Enough to fill the encoder's passes, and little enough that the first request waits briefly.
_BATCH_CHARACTERS = 8_000


@dataclass(frozen=True)
class Job:
    texts: list[str]
    explain: bool
    abandoned: Callable[[], Awaitable[bool]]
    done: asyncio.Future[list[Document]] = field(default_factory=asyncio.Future)


class Batcher:
    """No request waits for company: a batch is whatever arrived during the one before."""

    def __init__(self, looks: Looks, monitor: Monitor) -> None:
        self._looks = looks
        self._monitor = monitor
        self._waiting = asyncio.Queue[Job]()

    async def answer(self, job: Job) -> list[Document]:
        self._waiting.put_nowait(job)
        return await asyncio.shield(job.done)

    async def work(self) -> None:
        while True:
            await self._run(await self._next_batch())

    async def _next_batch(self) -> list[Job]:
        jobs: list[Job] = []
        size = 0
        while not jobs or (size < _BATCH_CHARACTERS and not self._waiting.empty()):
            job = await self._waiting.get()
            if await job.abandoned():
                job.done.set_exception(HTTPException(499, "the client has left."))
            else:
                jobs.append(job)
                size += sum(len(text) + 1 for text in job.texts)
        return jobs

    async def _run(self, jobs: list[Job]) -> None:
        try:
            answers = await asyncio.to_thread(self._predict, jobs)
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].done.set_exception(error)
            else:
                for job in jobs:  # One request's failure is not its neighbours'.
                    await self._run([job])
            return
        self._monitor.count_batch(answers)
        for job, documents in zip(jobs, answers, strict=True):
            job.done.set_result(documents)

    def _predict(self, jobs: list[Job]) -> list[list[Document]]:
        traces = self._looks.trace(text for job in jobs for text in job.texts)
        return [
            [explained(t) if job.explain else t.final for t in islice(traces, len(job.texts))]
            for job in jobs
        ]
