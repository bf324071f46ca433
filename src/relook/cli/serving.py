"""`relook serve`."""

import os
import socket
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import typer

import relook
from relook.errors import RelookError, warn
from relook.progress import say


def serve(
    model: Path,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that a proxy sends as Host. May be repeated."),
    ] = None,
    max_body: Annotated[int, typer.Option(min=1, help="In bytes; more gets 413.")] = 1_000_000,
    max_queue: Annotated[int, typer.Option(min=1, help="Open requests; more get 429.")] = 64,
) -> None:
    """Answer POST /extract, and show a page at /.

    If RELOOK_TOKEN is set, requests must send it as a bearer token.
    """
    token = _token()
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        local = ip_address(address).is_loopback
        if not token and not local:
            warn(f"anyone who reaches {address} can read facts and samples. Set RELOOK_TOKEN.")
        import uvicorn

        from relook.serving.app import create_app

        hosts = [host, *(allow_host or [])] if local or allow_host else None
        app = create_app(
            relook.load(model),
            name=str(model),
            token=token,
            hosts=hosts,
            max_body=max_body,
            max_queue=max_queue,
        )
        say(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _token() -> str | None:
    """An empty one is refused: it is more likely a secret that did not arrive than a wish."""
    if "RELOOK_TOKEN" not in os.environ:
        return None
    token = os.environ["RELOOK_TOKEN"].strip()
    if not (token and token.isascii() and token.isprintable()):
        raise RelookError("RELOOK_TOKEN is empty, or not printable ASCII. Correct it, or unset it.")
    return token


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, *_ = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.create_server((host, port), family=family)
        # asyncio sends small packets without delay only on a socket that names its protocol.
        return socket.socket(family, kind, protocol, bound.detach())
    except (OSError, UnicodeError) as error:
        raise RelookError(
            f"cannot listen on {host}, port {port} ({error}). Choose another --host or --port."
        ) from error
