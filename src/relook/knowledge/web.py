"""A web search engine, through the JSON API of a SearXNG instance."""

import hashlib
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import requests
from pydantic import BaseModel, ValidationError

from relook.document import Hit
from relook.errors import warn
from relook.io import read_json, replacing_file, write_json
from relook.knowledge.outages import TIMEOUT, WEB_RATE, may_pass, pace, patiently
from relook.knowledge.source import OutageError, SourceError
from relook.settings import SourceSettings

CACHE_FORMAT = 1
MAX_QUERY_CHARACTERS = 200
_MAX_ANSWER_BYTES = 10_000_000
# SearXNG reads a word that starts with one of these as an engine, a language or a time limit.
# The engines behind it give a meaning to quotes, to `-word` and to `site:`.
_SYNTAX = re.compile(r'(?<![^\s":])[!<?-]+|[":]')


class _Result(BaseModel):
    title: str | None = None
    content: str | None = None


class _Answer(BaseModel):
    results: list[_Result]
    unresponsive_engines: list[list[str]] = []


class WebSearch:
    def __init__(self, settings: SourceSettings) -> None:
        self._url, self._timeout, self._rate = settings.url, pace(TIMEOUT), pace(WEB_RATE)
        self._name = f"SearXNG at {settings.url}"
        self._session = requests.Session()
        self._next_request = 0.0
        self._warned = False
        cache = os.environ.get("RELOOK_WEB_CACHE") or Path.home() / ".cache/relook/web"
        self._cache = Path(cache, f"format-{CACHE_FORMAT}")

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        if by_name:  # Pages are no subjects, and every rival span would cost a request.
            return [[] for _ in queries]
        pages = (self._results(words) if (words := _plain(q)) else [] for q in queries)
        return [
            [
                Hit(title, text, round(1 / rank, 4))
                for rank, (title, text) in enumerate(page[:limit], 1)
            ]
            for page in pages
        ]

    def sample(self, count: int, seed: int) -> list[Hit]:
        return []  # Pages are no subjects.

    def check(self) -> None:
        """Ask for something that every engine knows, past the cache."""
        answer = self._fetch("encyclopedia")
        if not answer.results:
            causes = "; ".join(": ".join(engine) for engine in answer.unresponsive_engines)[:300]
            raise SourceError(
                f"{self._name} finds nothing at all ({causes or 'no engine failed'}). "
                f"Check its engines, or lower {WEB_RATE}."
            )

    def _results(self, query: str) -> list[list[str]]:
        """Titles and snippets. A query is sent once; after that, the cache answers."""
        key = hashlib.sha256(f"{self._url}\n{query}".encode()).hexdigest()
        file = self._cache / key[:2] / f"{key}.json"
        with suppress(OSError, ValueError):
            return read_json(file)
        answer = self._fetch(query)
        if answer.unresponsive_engines and not answer.results:
            self.check()  # Some engine always fails. If all do, this is no answer to keep.
        results = [
            [result.title, result.content or ""] for result in answer.results if result.title
        ]
        try:
            with replacing_file(file) as draft:
                write_json(draft, results)
        except OSError as error:
            if not self._warned:
                warn(f"web answers are not kept ({error.strerror}). Set RELOOK_WEB_CACHE.")
            self._warned = True
        return results

    def _fetch(self, query: str) -> _Answer:
        try:
            return _Answer.model_validate_json(patiently(partial(self._get, query)))
        except ValidationError as error:
            raise SourceError(
                f"{self._name} did not answer with search results in JSON. Check its address."
            ) from error

    def _get(self, query: str) -> bytes:
        time.sleep(max(self._next_request - time.monotonic(), 0))
        self._next_request = time.monotonic() + 1 / self._rate
        try:
            with self._session.get(
                f"{self._url}/search",
                params={"q": query, "format": "json"},
                timeout=self._timeout,
                allow_redirects=False,  # The text goes only where the user said.
                stream=True,
            ) as response:
                self._check_status(response.status_code)
                body = b""
                for part in response.iter_content(1_000_000):
                    if len(body := body + part) > _MAX_ANSWER_BYTES:
                        raise SourceError(f"{self._name} sent over 10 MB. Check its address.")
                return body
        except requests.RequestException as error:  # Its message would hold the user's text.
            raise OutageError(
                f"{self._name} does not answer ({type(error).__name__}). "
                f"Start it, or check its address and {TIMEOUT}."
            ) from error

    def _check_status(self, status: int) -> None:
        advice = {
            403: "JSON is not enabled: add `json` to `search.formats` in its settings.yml",
            429: f"Lower {WEB_RATE}, or switch its limiter off",
        }.get(status, "Check its address")
        if status != 200:
            kind = OutageError if may_pass(status) else SourceError
            raise kind(f"{self._name} answered with status {status}. {advice}.")


def _plain(query: str) -> str:
    text = query.encode("utf-8", "ignore").decode()[:MAX_QUERY_CHARACTERS]
    return " ".join(_SYNTAX.sub(" ", text).split())
