"""The routes."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from relook.display.markup import render
from relook.distribution import installed
from relook.document import Document
from relook.errors import RelookError
from relook.io import to_json
from relook.knowledge.source import SourceError
from relook.serving import api, samples
from relook.serving.batcher import Batcher
from relook.serving.gate import Gate, while_connected
from relook.serving.health import Health
from relook.serving.monitoring import Monitor

if TYPE_CHECKING:
    from relook.inference.extractor import Extractor

_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_JSON = "application/json"
_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'"


async def _offered(bearer: _Credentials) -> str:
    return bearer.credentials if bearer else ""


_Offered = Annotated[str, Depends(_offered)]


def create_app(
    model: "Extractor",
    *,
    name: str,
    token: str | None,
    hosts: Collection[str] | None,
    max_body: int,
    max_queue: int,
) -> FastAPI:
    monitor = Monitor()
    gate = Gate(token, hosts, max_body, max_queue, model.max_characters, monitor)
    batcher = Batcher(model, monitor)
    card = dict(model.card)
    names, shown = card.pop("samples", []), list[str]()
    health = Health(batcher, names)
    fingerprint = hashlib.sha256(to_json([name, card, model.checksum]).encode()).hexdigest()[:12]
    identity = card | {
        "path": name,
        "labels": model.labels,
        "relation_labels": model.relation_labels,
    }

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        workers = [asyncio.create_task(batcher.work()), asyncio.create_task(health.watch())]
        yield  # uvicorn comes back here only when every request has its answer.
        for worker in workers:
            worker.cancel()

    async def known_host(request: Request, offered: _Offered) -> None:
        gate.check_host(request.headers.get("host", "localhost"), offered)

    async def answered(request: Request, offered: _Offered) -> list[Document]:
        status = 500
        try:
            gate.check_token(offered)
            with gate.admission():
                asked = await gate.read(request)
                work = health.predict(asked.texts, explain=asked.explain)
                documents = await while_connected(request, work)
            monitor.count_answer(documents)
            status = 200
            return documents
        except RelookError as error:
            status = 502 if isinstance(error, SourceError) else 500
            raise HTTPException(status, str(error)) from error
        except HTTPException as refusal:
            status = refusal.status_code
            # A refusal may quote the body, which may hold what UTF-8 cannot.
            refusal.detail = refusal.detail.encode("utf-8", "backslashreplace").decode()
            raise
        finally:
            monitor.requests.labels(status).inc()

    # FastAPI's own pages would fetch their scripts from a CDN, and skip the check of the host.
    app = FastAPI(
        title="Relook",
        version=installed()[1],
        lifespan=lifespan,
        dependencies=[Depends(known_host)],
        openapi_url=None,
    )

    @app.exception_handler(Exception)
    def failed(request: Request, error: Exception) -> Response:
        detail = f"the model failed ({type(error).__name__}). The server's log has the cause."
        return JSONResponse({"detail": detail}, 500)

    @app.post("/extract", **api.EXTRACT)
    def extract(documents: Annotated[list[Document], Depends(answered)]) -> Response:
        """One document for each text, in order. Offsets are code points."""
        body = to_json({"documents": [document.to_dict() for document in documents]})
        return Response(body, media_type=_JSON)

    @app.post("/view", include_in_schema=False)
    def view(documents: Annotated[list[Document], Depends(answered)]) -> Response:
        return HTMLResponse(render("documents.html", model.labels, documents=documents))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        nonce = secrets.token_urlsafe()
        headers = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'"}
        html = render("playground.html", locked=bool(token), nonce=nonce)
        return HTMLResponse(html, 200, headers)

    @app.get("/about", include_in_schema=False)
    async def about(offered: _Offered) -> Response:
        """The part of the page that needs the token: the labels, and samples with listed names."""
        gate.check_token(offered)
        texts = samples.candidates(names, chinese=model.first.splitter.kind == "characters")
        with suppress(RelookError):  # Trying one of them will show what is wrong.
            shown[:] = shown or samples.best(await health.predict(texts))
        html = render("about.html", model.labels, model=identity, samples=shown or texts)
        return HTMLResponse(html)

    @app.api_route("/docs", methods=["GET", "HEAD"], include_in_schema=False)
    def docs(request: Request) -> Response:
        headers = {"Content-Security-Policy": _POLICY}
        html = render(
            "api.html", api=api.described(app), example=api.EXAMPLE, address=request.base_url
        )
        return HTMLResponse(html, 200, headers)

    @app.api_route("/openapi.json", methods=["GET", "HEAD"], include_in_schema=False)
    def description() -> Response:
        return JSONResponse(api.described(app))

    @app.head("/health", include_in_schema=False)
    @app.get("/health", **api.HEALTH)
    async def condition(offered: _Offered) -> Response:
        """Which model answers, and whether its knowledge source does."""
        told: dict[str, Any] = {"status": health.status, "model": {"fingerprint": fingerprint}}
        if gate.trusts(offered):
            told["model"] = identity | {"fingerprint": fingerprint}
            told |= {"detail": health.cause} if health.cause else {}
        return Response(to_json(told), 503 if health.status == "failing" else 200, None, _JSON)

    @app.get("/metrics", **api.METRICS)
    async def metrics(offered: _Offered) -> Response:
        """Counts and times, for Prometheus."""
        gate.check_token(offered)
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return app
