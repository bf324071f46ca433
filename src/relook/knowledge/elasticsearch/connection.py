"""One way to talk to either server, through its official client."""

import logging
import os
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from relook.errors import RelookError
from relook.knowledge.outages import TIMEOUT, may_pass, pace, patiently
from relook.knowledge.source import OutageError, SourceError
from relook.settings import SourceSettings

API_KEY, USER, PASSWORD, CA_FILE = (
    f"RELOOK_SEARCH_{name}" for name in ("API_KEY", "USER", "PASSWORD", "CA_FILE")
)


class Connection:
    """Making one sends nothing, so a model loads while its server is down."""

    def __init__(self, settings: SourceSettings, timeout: float | None = None) -> None:
        self.name = f"{settings.source} at {settings.url}"
        self.client, self._errors = _client(settings, timeout or pace(TIMEOUT))

    def ask(self, request: Callable[[], Any]) -> Any:
        """The answer to a call of the client, tried again while its failure may pass."""

        def attempt() -> Any:
            try:
                return request()
            except self._errors as error:
                raise self.failure(getattr(error, "status_code", None), str(error)) from error
            except (KeyError, TypeError) as error:
                raise self.failure(400, "its answer has another shape") from error

        return patiently(attempt)

    def failure(self, status: object, detail: str) -> SourceError:
        detail = " ".join(detail.split())[:300]
        if not isinstance(status, int):
            advice = f"Start it, or check its address, {TIMEOUT} and {CA_FILE}"
            return OutageError(f"{self.name} does not answer ({detail}). {advice}.")
        if status in (401, 403):
            advice = f"Check {API_KEY}, or {USER} and {PASSWORD}"
            return SourceError(f"{self.name} refused access ({detail}). {advice}.")
        if may_pass(status):
            return OutageError(f"{self.name} is failing ({detail}). Try again later.")
        advice = "Check that it is that kind of server, and that the index has been built"
        return SourceError(f"{self.name} refused a request ({detail}). {advice}.")


def _client(settings: SourceSettings, timeout: float) -> tuple[Any, tuple[type[Exception], ...]]:
    """The clients are slow to import, and most users need neither."""
    address = urlsplit(settings.url or "")
    secure = address.scheme == "https"
    # The clients disagree about the port of an address that has none.
    netloc = address.netloc if address.port else f"{address.netloc}:{443 if secure else 80}"
    hosts = [address._replace(netloc=netloc).geturl()]
    options: dict[str, Any] = {"headers": _credentials(), "max_retries": 0}
    if secure and (ca_file := os.environ.get(CA_FILE)):
        if not Path(ca_file).is_file():
            raise RelookError(f"{CA_FILE} names {ca_file}, which is not a file. Correct it.")
        options["ca_certs"] = ca_file
    if settings.source == "opensearch":
        from opensearchpy import OpenSearch, OpenSearchException

        logging.getLogger("opensearch").setLevel(logging.ERROR)  # It warns with tracebacks.
        return OpenSearch(hosts, timeout=timeout, **options), (OpenSearchException,)
    from elasticsearch import ApiError, Elasticsearch, TransportError

    client = Elasticsearch(hosts, request_timeout=timeout, meta_header=False, **options)
    return client, (ApiError, TransportError)


def _credentials() -> dict[str, str]:
    if key := os.environ.get(API_KEY, "").strip():
        if not (key.isascii() and key.isprintable()):  # An HTTP library would print it.
            raise RelookError(f"{API_KEY} is not a key. Set it to the key's `encoded` value.")
        return {"authorization": f"ApiKey {key}"}
    user, password = os.environ.get(USER), os.environ.get(PASSWORD)
    if bool(user) != bool(password):
        raise RelookError(f"only one of {USER} and {PASSWORD} is set. Set both.")
    pair = b64encode(os.fsencode(f"{user}:{password}")).decode()
    return {"authorization": f"Basic {pair}"} if user else {}
