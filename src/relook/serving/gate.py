"""What a request must pass before the model sees it. Every refusal is quick, and says why."""

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from relook.chunks import size_problem
from relook.errors import RelookError
from relook.json_lines import as_shape, parse_json
from relook.serving.api import Extraction
from relook.serving.monitoring import Monitor

MAX_TEXTS = 1000
_UPLOAD_SECONDS = 30
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|\[::1\]")

Result = TypeVar("Result")


@dataclass
class Gate:
    """`hosts` are the names that it answers to beside loopback's own. None allows any."""

    token: str | None
    hosts: Collection[str] | None
    max_body: int
    max_queue: int
    max_characters: int
    monitor: Monitor
    _open: int = 0

    def check_host(self, header: str, offered: str) -> None:
        """A web page can point its own name at loopback, and then read what is served there."""
        name = _host_name(header)
        if self.hosts is None or _LOOPBACK.fullmatch(name) or name in map(_host_name, self.hosts):
            return
        if not (self.token and self.trusts(offered)):
            remedy = f"If that is your proxy's name, start it with --allow-host {name}."
            raise HTTPException(403, f"this server does not answer to the host {name!r}. {remedy}")

    def trusts(self, offered: str) -> bool:
        return not self.token or secrets.compare_digest(offered.encode(), self.token.encode())

    def check_token(self, offered: str) -> None:
        if not self.trusts(offered):
            problem = "the token is missing or wrong. Send `Authorization: Bearer TOKEN`."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})

    @contextmanager
    def admission(self) -> Iterator[None]:
        """A place is taken before the body is read, so the queue's length bounds memory."""
        if self._open >= self.max_queue:
            problem = f"{self.max_queue} requests are waiting, which is the limit. Try again."
            raise HTTPException(429, problem, {"Retry-After": "1"})
        self._open += 1
        started = time.perf_counter()
        try:
            with self.monitor.open.track_inprogress():
                yield
        finally:
            self._open -= 1
        self.monitor.seconds.observe(time.perf_counter() - started)

    async def read(self, request: Request) -> Extraction:
        try:
            written = parse_json((await self._body(request)).decode("utf-8-sig"), "the body")
            texts = written.get("texts") if isinstance(written, dict) else None
            if isinstance(texts, list) and len(texts) > MAX_TEXTS:
                raise HTTPException(413, f"over the limit of {MAX_TEXTS:,} texts. Send fewer.")
            asked = as_shape(Extraction, written, "the body")
        except UnicodeDecodeError as error:
            raise HTTPException(422, "the body is not UTF-8. Encode it so.") from error
        except RelookError as error:
            raise HTTPException(422, str(error)) from error
        for number, text in enumerate(asked.texts):
            if problem := size_problem(text, self.max_characters):
                raise HTTPException(413, f"texts.{number}: {problem}")
        return asked

    async def _body(self, request: Request) -> bytearray:
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, f"the body did not come in {_UPLOAD_SECONDS} s.") from error
        return body

    def _check_size(self, size: int) -> None:
        if size > self.max_body:
            raise HTTPException(
                413, f"over the limit of {self.max_body:,} bytes. Send less at once."
            )


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Cancels the work if the client leaves, which is all that can follow a body."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HTTPException(499, "the client has left.")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def _host_name(header: str) -> str:
    return re.sub(r"\.?(:\d*)?$", "", header.lower())
