"""One way to talk to either server, through its official client."""

import logging
import os
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from relook.errors import RelookError
from relook.knowledge.addresses import SEARCH_URL, redirected
from relook.knowledge.outages import TIMEOUT, may_pass, pace, retry, tls_may_pass
from relook.knowledge.source import OutageError, SourceError
from relook.settings import SourceSettings

API_KEY, USER, PASSWORD, CA_FILE = (
    f"RELOOK_SEARCH_{name}" for name in ("API_KEY", "USER", "PASSWORD", "CA_FILE")
)
_BUILD_TIMEOUT = 300.0


class RequestError(SourceError):
    """The server will not take this request, and may take another."""

    status = 400


class Connection:
    """Making one sends nothing, so a model loads while its server is down.

    Only a `trusted` address gets credentials. While `building`, it waits for minutes.
    """

    def __init__(
        self, settings: SourceSettings, *, trusted: bool = True, building: bool = False
    ) -> None:
        self._url, self._trusted, self._building = redirected(settings), trusted, building
        self.name = f"{settings.source} at {self._url}"
        connect = _opensearch if settings.source == "opensearch" else _elasticsearch
        timeout = _BUILD_TIMEOUT if building else pace(TIMEOUT)
        self._library = connect(timeout, _options(self._url, trusted))
        self.client, self.bulk = self._library.client, self._library.bulk

    def ask(self, request: Callable[[], Any]) -> Any:
        """The answer to a call of the client, tried again while its failure may pass."""

        def attempt() -> Any:
            try:
                return request()
            except self._library.tls_error as error:
                if tls_may_pass(error):
                    raise self.failure(None, str(error)) from error
                raise SourceError(
                    f"{self.name} failed the TLS handshake ({_line(str(error))}). "
                    f"Check its address and {CA_FILE}."
                ) from error
            except (self._library.parse_error, LookupError, TypeError) as error:
                raise self.failure(400, "its answer has another shape") from error
            except self._library.errors as error:
                raise self.failure(getattr(error, "status_code", None), str(error)) from error

        return retry(attempt, building=self._building)

    def failure(self, status: object, detail: str) -> SourceError:
        detail = _line(detail)
        if not isinstance(status, int):
            advice = f"Start it, or check its address and {TIMEOUT}"
            return OutageError(f"{self.name} does not answer ({detail}). {advice}.")
        if status in (401, 403):
            advice = f"Check {API_KEY}, or {USER} and {PASSWORD}"
            if not self._trusted:
                advice = (
                    "An address that only a folder names gets no credentials. "
                    f"If the server is yours, set {SEARCH_URL}={self._url}, and {API_KEY}, or "
                    f"{USER} and {PASSWORD}"
                )
            return SourceError(f"{self.name} refused access ({detail}). {advice}.")
        if may_pass(status):
            return OutageError(f"{self.name} is failing ({detail}). Try again later.")
        advice = "Check that it is that kind of server, and that the index has been built"
        error = RequestError(f"{self.name} refused a request ({detail}). {advice}.")
        error.status = status
        return error


class _Library(NamedTuple):
    client: Any
    bulk: Callable[..., Any]
    errors: tuple[type[Exception], ...]
    tls_error: type[Exception]
    parse_error: type[Exception]


# The clients are slow to import, and most users need neither.
def _opensearch(timeout: float, options: dict[str, Any]) -> _Library:
    from opensearchpy import OpenSearch, OpenSearchException, SerializationError, SSLError
    from opensearchpy.helpers import streaming_bulk

    logging.getLogger("opensearch").setLevel(logging.ERROR)  # It warns with tracebacks.
    client = OpenSearch(timeout=timeout, **options)
    return _Library(client, streaming_bulk, (OpenSearchException,), SSLError, SerializationError)


def _elasticsearch(timeout: float, options: dict[str, Any]) -> _Library:
    from elastic_transport import Urllib3HttpNode
    from elasticsearch import ApiError, Elasticsearch, SerializationError, SSLError, TransportError
    from elasticsearch.helpers import streaming_bulk

    class Node(Urllib3HttpNode):
        """The client parses before it reads the status, which a gateway's error page would hide."""

        def perform_request(self, *arguments: Any, **named: Any) -> Any:
            response = super().perform_request(*arguments, **named)
            if response.meta.status >= 300:
                raise ApiError(response.body.decode(errors="replace"), response.meta, None)
            return response

    client = Elasticsearch(request_timeout=timeout, meta_header=False, node_class=Node, **options)
    errors = (ApiError, TransportError)
    return _Library(client, streaming_bulk, errors, SSLError, SerializationError)


def _options(url: str, trusted: bool) -> dict[str, Any]:
    address = urlsplit(url)
    secure = address.scheme == "https"
    # The clients disagree about the port of an address that has none.
    netloc = address.netloc if address.port else f"{address.netloc}:{443 if secure else 80}"
    options = {
        "hosts": [address._replace(netloc=netloc).geturl()],
        "headers": _credentials() if trusted else {},
        "max_retries": 0,
    }
    if secure and (ca_file := os.environ.get(CA_FILE)):
        if not Path(ca_file).is_file():
            raise RelookError(f"{CA_FILE} names {ca_file}, which is not a file. Correct it.")
        options["ca_certs"] = ca_file
    return options


def _line(detail: str) -> str:
    return " ".join(detail.split())[:300]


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
