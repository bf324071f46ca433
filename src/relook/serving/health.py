"""Whether the model's knowledge source answers, as the requests have found it."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from relook.document import Document
from relook.knowledge.source import SourceError
from relook.progress import say
from relook.serving.batcher import Batcher

Status = Literal["ok", "degraded", "failing"]
_PROBE_SECONDS = 2


class Health:
    """An answer with no fallback proves nothing, since it may have needed no look-up. So the
    shortest texts that met the trouble are tried again until they pass, with or without traffic.
    """

    def __init__(self, batcher: Batcher, samples: Sequence[str]) -> None:
        """`samples` are tried first, so that a wrong password shows before any request."""
        self.status: Status = "ok"
        self.cause: str | None = None
        self._batcher = batcher
        self._probe: Sequence[str] = samples

    async def predict(self, texts: Sequence[str], *, explain: bool = False) -> list[Document]:
        """The batcher's answer, with a note taken of any trouble."""
        try:
            documents = await self._batcher.predict(texts, explain=explain)
        except SourceError as refusal:
            self._note("failing", str(refusal), texts)
            raise
        for document in documents:
            if document.fallback:
                self._note("degraded", document.fallback, [document.text])
        return documents

    async def watch(self) -> None:
        took = 0.0
        while True:
            await asyncio.sleep(_PROBE_SECONDS + took)  # A long probe must not hog the model.
            started = time.monotonic()
            with suppress(Exception):  # The status stands, and the next probe may pass.
                documents = await self.predict(probe) if (probe := self._probe) else []
                # A request may have met trouble meanwhile, and left a probe of its own.
                if probe is self._probe and not any(one.fallback for one in documents):
                    if self.cause:
                        say("The knowledge source answers again.")
                    self.status, self.cause, self._probe = "ok", None, ()
            took = time.monotonic() - started

    def _note(self, status: Status, cause: str, texts: Sequence[str]) -> None:
        if status != self.status:
            say(f"warning: {cause}")  # Each time, so that the log shows every outage.
        known = self._probe if self.cause else texts  # The samples may need no look-up.
        self.status, self.cause = status, cause
        self._probe = min(known, texts, key=lambda some: sum(map(len, some)))
