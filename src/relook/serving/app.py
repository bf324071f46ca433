"""The routes."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from relook.display.markup import render
from relook.document import Document
from relook.errors import RelookError
from relook.io import to_json
from relook.knowledge.source import SourceError
from relook.serving.batcher import Batcher
from relook.serving.gate import Extraction, Gate, while_connected
from relook.serving.health import Health, Status
from relook.serving.monitoring import Monitor

if TYPE_CHECKING:
    from relook.inference.extractor import Extractor

_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The server has a token, and the request lacks it"},
    403: {"description": "The Host header is not one of the server's names"},
    408: {"description": "The body took too long to arrive"},
    413: {"description": "The body or a text is too large, or there are too many texts"},
    422: {"description": "The body is not as described"},
    429: {"description": "The queue is full"},
    502: {"description": "The knowledge source refuses: a wrong password, or a missing index"},
}
_FAILING: dict[int | str, dict[str, Any]] = {503: {"description": "The knowledge source refuses"}}
# The body is read by the gate, which FastAPI cannot see.
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": Extraction.model_json_schema()}},
}
_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'"


class Extracted(BaseModel):
    documents: list[Document]


class Condition(BaseModel):
    status: Status
    detail: str | None = None


async def _offered(bearer: _Credentials) -> str:
    return bearer.credentials if bearer else ""


_Offered = Annotated[str, Depends(_offered)]


def create_app(
    model: "Extractor",
    *,
    token: str | None,
    hosts: Collection[str] | None,
    max_body: int,
    max_queue: int,
) -> FastAPI:
    monitor = Monitor()
    gate = Gate(token, hosts, max_body, max_queue, model.max_characters, monitor)
    batcher = Batcher(model, monitor)
    health = Health(batcher)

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
        version=version("relook"),
        lifespan=lifespan,
        dependencies=[Depends(known_host)],
        openapi_url=None,
    )

    @app.exception_handler(Exception)
    def failed(request: Request, error: Exception) -> Response:
        detail = f"the model failed ({type(error).__name__}). The server's log has the cause."
        return JSONResponse({"detail": detail}, 500)

    @app.post(
        "/extract",
        response_model=Extracted,
        responses=_REFUSALS,
        openapi_extra={"requestBody": _BODY},
    )
    def extract(documents: Annotated[list[Document], Depends(answered)]) -> Response:
        """One document for each text, in order. Offsets are code points."""
        body = to_json({"documents": [document.to_dict() for document in documents]})
        return Response(body, media_type="application/json")

    @app.post("/view", include_in_schema=False)
    def view(documents: Annotated[list[Document], Depends(answered)]) -> Response:
        return HTMLResponse(render("documents.html", documents=documents))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        nonce = secrets.token_urlsafe()
        headers = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'"}
        return HTMLResponse(
            render("playground.html", needs_token=bool(token), nonce=nonce), 200, headers
        )

    @app.api_route("/docs", methods=["GET", "HEAD"], include_in_schema=False)
    def docs() -> Response:
        headers = {"Content-Security-Policy": _POLICY}
        return HTMLResponse(render("api.html", api=app.openapi()), 200, headers)

    @app.api_route("/openapi.json", methods=["GET", "HEAD"], include_in_schema=False)
    def description() -> Response:
        return JSONResponse(app.openapi())

    @app.head("/health", include_in_schema=False)
    @app.get("/health", response_model_exclude_none=True, responses=_FAILING)
    async def condition(response: Response, offered: _Offered) -> Condition:
        """Whether the model's knowledge source answers."""
        response.status_code = 503 if health.status == "failing" else 200
        # The cause names the search server.
        return Condition(
            status=health.status, detail=health.cause if gate.trusts(offered) else None
        )

    @app.get("/metrics", response_class=Response)
    async def metrics(offered: _Offered) -> Response:
        """Counts and times, for Prometheus."""
        gate.check_token(offered)
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return app
