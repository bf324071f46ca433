"""The routes."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from relook.display.markup import render
from relook.document import Document
from relook.inference.looks import Looks
from relook.io import to_json
from relook.serving.batcher import Batcher, Job
from relook.serving.gate import Extraction, Gate
from relook.serving.monitoring import Monitor

_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The server has a token, and the request lacks it"},
    408: {"description": "The body took too long to arrive"},
    413: {"description": "The body or a text is too large, or there are too many texts"},
    422: {"description": "The body is not as described"},
    429: {"description": "The queue is full"},
}
# The body is read by the gate, which FastAPI cannot see.
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": Extraction.model_json_schema()}},
}
_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'"


class Extracted(BaseModel):
    documents: list[Document]


def create_app(looks: Looks, *, token: str | None, max_body: int, max_queue: int) -> FastAPI:
    monitor = Monitor()
    gate = Gate(token, max_body, max_queue, looks.max_characters, monitor)
    batcher = Batcher(looks, monitor)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.work())
        yield  # uvicorn comes back here only when every request has its answer.
        worker.cancel()

    async def answered(request: Request, bearer: _Credentials) -> list[Document]:
        status = 500
        try:
            gate.check_token(bearer.credentials if bearer else "")
            with gate.admission():
                asked = await gate.read(request)
                job = Job(asked.texts, asked.explain, request.is_disconnected)
                documents = await batcher.answer(job)
            status = 200
            return documents
        except HTTPException as refusal:
            status = refusal.status_code
            # A refusal may quote the body, which may hold what UTF-8 cannot.
            refusal.detail = refusal.detail.encode("utf-8", "backslashreplace").decode()
            raise
        finally:
            monitor.requests.labels(status).inc()

    # FastAPI's own pages would have the browser fetch their scripts from a CDN.
    app = FastAPI(
        title="Relook", version=version("relook"), lifespan=lifespan, docs_url=None, redoc_url=None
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

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        """The model is loaded, and the server answers."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def metrics(bearer: _Credentials) -> Response:
        """Counts and times, for Prometheus."""
        gate.check_token(bearer.credentials if bearer else "")
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return app
