"""Where look-ups go, and which addresses may get the user's credentials."""

import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ValidationError

from relook.errors import RelookError
from relook.settings import SourceSettings

SEARCH_URL, WEB_URL = "RELOOK_SEARCH_URL", "RELOOK_WEB_URL"


def redirected(settings: SourceSettings) -> str:
    """The address in the environment, or else the source's own."""
    variable = SEARCH_URL if settings.is_server else WEB_URL
    try:
        return _normal(os.environ.get(variable, "").strip() or settings.url)
    except ValidationError:  # Its message would show a password.
        raise RelookError(
            f"{variable} should be a plain address with no password, such as http://127.0.0.1:9200."
        ) from None


def is_the_users(url: str) -> bool:
    """Whether the environment, or params.yaml in the current folder, names this search server."""
    if os.environ.get(SEARCH_URL, "").strip():
        return True  # Then `redirected` gives no other.
    if not (params := Path("params.yaml")).is_file():
        return False
    from ruamel.yaml import YAML, YAMLError  # Prediction outside a workspace does without it.

    with suppress(OSError, YAMLError, LookupError, TypeError, ValueError):
        knowledge = YAML(typ="safe", pure=True).load(params)["knowledge"]
        return knowledge["source"] != "web" and _normal(knowledge["url"]) == url
    return False


def loopback_host(url: str) -> str | None:
    """The address's host, if that is this machine, which no proxy should stand before."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        address = ip_address(host)
        return host if address.is_loopback or address.is_unspecified else None
    return host if host.rstrip(".").rpartition(".")[2] == "localhost" else None


def _normal(url: str | None) -> str:
    return str(SourceSettings(source="web", url=url).url)
