"""A web search engine, through the JSON API of a SearXNG instance."""

import hashlib
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import regex
import requests
from pydantic import BaseModel, TypeAdapter, ValidationError

from relook.document import Hit
from relook.errors import warn
from relook.io import replacing_file, write_json
from relook.knowledge.addresses import loopback_host, redirected
from relook.knowledge.outages import TIMEOUT, WEB_RATE, may_pass, pace, retry, tls_may_pass
from relook.knowledge.source import OutageError, SourceError, shortened
from relook.settings import SourceSettings

CACHE_FORMAT = 2
MAX_QUERY_CHARACTERS = 200
_MAX_ANSWER_BYTES = 10_000_000
# SearXNG reads a word that starts with one of these as an engine, a language or a time limit.
# The engines behind it give a meaning to quotes, to `-word` and to `site:`.
_SYNTAX = re.compile(r'(?<![^\s":])[!<?-]+|[":]')
# With no language, SearXNG asks the English Wikipedia. The first script that is found decides.
_SCRIPTS = {"ja": r"[\p{Hiragana}\p{Katakana}]", "ko": r"\p{Hangul}", "zh": r"\p{Han}"}

Pages = list[tuple[str, str]]  # Titles and snippets.
_PAGES = TypeAdapter(Pages)


class _Result(BaseModel):
    title: str | None = None
    content: str | None = None


class _Infobox(BaseModel):
    """How Wikipedia and Wikidata answer."""

    infobox: str | None = None
    content: str | None = None
    attributes: list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        facts = [f"{a.get('label')} {a['value']}" for a in self.attributes or [] if a.get("value")]
        return "; ".join(filter(None, [self.content, *facts]))


class _Answer(BaseModel):
    results: list[_Result]
    infoboxes: list[_Infobox] = []
    unresponsive_engines: list[list[str]] = []

    @property
    def pages(self) -> Pages:
        found = [(box.infobox, box.text) for box in self.infoboxes]
        found += [(result.title, result.content or "") for result in self.results]
        return [(title, text) for title, text in found if title]

    @property
    def is_in_doubt(self) -> bool:
        """An engine that failed might have found pages."""
        return bool(self.unresponsive_engines) and not self.results


class WebSearch:
    def __init__(self, settings: SourceSettings) -> None:
        self._url, self._timeout, self._rate = redirected(settings), pace(TIMEOUT), pace(WEB_RATE)
        self._name = f"SearXNG at {self._url}"
        self._session = requests.Session()
        self._next_request = 0.0
        self._warned = False
        self._cache = Path(os.environ.get("RELOOK_WEB_CACHE") or Path.home() / ".cache/relook/web")

    def search(
        self, queries: Sequence[str], limit: int, *, by_name: bool = False
    ) -> list[list[Hit]]:
        if by_name:  # Pages are no entries, and every candidate span would cost a request.
            return [[] for _ in queries]
        plain = list(map(_plain, queries))
        pages = {query: self._pages(query) if query else [] for query in dict.fromkeys(plain)}
        return [
            [
                Hit(shortened(title), shortened(text), round(1 / rank, 4))
                for rank, (title, text) in enumerate(pages[query][:limit], 1)
            ]
            for query in plain
        ]

    def sample(self, count: int, seed: int) -> list[Hit]:
        return []  # Pages are no entries.

    def check(self) -> None:
        """Ask for something that every engine knows, past the cache."""
        answer = self._fetch("encyclopedia")
        if answer.is_in_doubt:
            causes = "; ".join(": ".join(engine) for engine in answer.unresponsive_engines)[:300]
            raise OutageError(
                f"{self._name} finds no pages, as its engines fail ({causes}). "
                f"Check them, or lower {WEB_RATE}."
            )
        if not answer.pages:
            raise SourceError(f"{self._name} finds nothing at all. Enable some of its engines.")

    def _pages(self, query: str) -> Pages:
        """After an answer that is not in doubt, the cache answers."""
        key = hashlib.sha256(f"{self._url}\n{query}".encode()).hexdigest()
        file, old = (self._cache / f"format-{n}/{key[:2]}/{key}.json" for n in (CACHE_FORMAT, 1))
        with suppress(OSError, ValueError):
            return _PAGES.validate_json(file.read_bytes())
        with suppress(OSError, ValueError):
            # Format 1 has "nothing found" also where an engine failed, or gave an infobox.
            if pages := _PAGES.validate_json(old.read_bytes()):
                return pages
        answer = self._fetch(query)
        if answer.is_in_doubt:
            self.check()  # Some engine always fails. It is an outage only if all do.
            return answer.pages
        try:
            with replacing_file(file) as draft:
                write_json(draft, answer.pages)
        except OSError as error:
            if not self._warned:
                warn(f"web answers are not kept ({error.strerror}). Set RELOOK_WEB_CACHE.")
            self._warned = True
        return answer.pages

    def _fetch(self, query: str) -> _Answer:
        try:
            return _Answer.model_validate_json(retry(partial(self._get, query)))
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
                params={"q": query, "format": "json", "language": _language(query)},
                proxies={"no_proxy": host} if (host := loopback_host(self._url)) else None,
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
            if isinstance(error, requests.exceptions.SSLError) and not tls_may_pass(error):
                raise SourceError(
                    f"{self._name} failed the TLS handshake. Check its address, or set "
                    "REQUESTS_CA_BUNDLE to its certificate authority."
                ) from error
            raise OutageError(
                f"{self._name} does not answer ({type(error).__name__}). "
                f"Start it, or check its address and {TIMEOUT}."
            ) from error

    def _check_status(self, status: int) -> None:
        advice = {
            403: "JSON is not enabled: add `json` to `search.formats` in its settings.yml",
            429: "Its limiter blocks programs: switch it off, or add this machine to `pass_ip`",
        }.get(status, "Check its address")
        if status != 200:
            kind = OutageError if may_pass(status) else SourceError
            raise kind(f"{self._name} answered with status {status}. {advice}.")


def _language(query: str) -> str | None:
    return next((code for code, script in _SCRIPTS.items() if regex.search(script, query)), None)


def _plain(query: str) -> str:
    text = query.encode("utf-8", "ignore").decode()[:MAX_QUERY_CHARACTERS]
    return " ".join(_SYNTAX.sub(" ", text).split())
