"""The API's shapes and words, for /openapi.json and /docs."""

from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel, ConfigDict, Field

from relook.document import Document, Entity
from relook.io import to_json
from relook.serving.health import Status

_DOCUMENT = Document("Have you heard of Marden ?", [Entity(18, 24, "PLACE", "Marden", 0.97)])
EXAMPLE = {
    "request": to_json({"texts": [_DOCUMENT.text]}),
    "answer": to_json({"documents": [_DOCUMENT.to_dict()]}, indent=2),
}


class Extraction(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str] = Field(description="Up to 1,000 texts.", examples=[[_DOCUMENT.text]])
    explain: bool = Field(False, description="Whether to add explanations.")


class Extracted(BaseModel):
    documents: list[Document] = Field(description="One for each text, in order.")


class Condition(BaseModel):
    status: Status = Field(
        description="ok, degraded while the knowledge source is down, or failing if it refuses."
    )
    model: dict[str, Any] = Field(
        description="Its fingerprint. Its path, labels and card need the token, if there is one."
    )
    detail: str | None = Field(None, description="What is wrong. It needs the token too.")


def _answers(meanings: dict[int, str]) -> dict[int, dict[str, str]]:
    return {status: {"description": meaning} for status, meaning in meanings.items()}


_NO_TOKEN = "The server has a token, and the request lacks it"
_REFUSED = "The knowledge source refuses: a wrong password, or a missing index"
EXTRACT: dict[str, Any] = {
    "response_model": Extracted,
    "responses": _answers(
        {
            200: "The documents",
            401: _NO_TOKEN,
            403: "The Host header is not one of the server's names",
            408: "The body took too long to arrive",
            413: "The body or a text is too large, or there are too many texts",
            422: "The body is not as described",
            429: "The queue is full",
            502: _REFUSED,
        }
    ),
    # The body is read by the gate, which FastAPI cannot see.
    "openapi_extra": {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": Extraction.model_json_schema()}},
        }
    },
}
HEALTH: dict[str, Any] = {
    "response_model": Condition,
    "responses": _answers({200: "It answers", 503: _REFUSED}),
}
METRICS: dict[str, Any] = {
    "response_class": Response,
    "responses": _answers({200: "The figures, as text", 401: _NO_TOKEN}),
}

_PLACE = {
    "start": "The offset of its first character, in code points from 0.",
    "end": "The offset just after its last character.",
    "text": "The characters from start to end.",
}
# The fields of the package's plain dataclasses.
_MEANINGS = {
    "Document": {
        "text": "The text, unchanged.",
        "entities": "What was found, in the text's order.",
        "relations": "Left out if there are none.",
        "fallback": "Why the text got only the first look. Left out unless the source was down.",
        "explanations": "With explain, one for each span that was unsure, changed or ruled.",
    },
    "Entity": {
        **_PLACE,
        "label": "One of the model's labels.",
        "score": "The model's confidence, from 0 to 1.",
        "id": "The id of the entry that it is linked to. Left out if there is none.",
        "name": "That entry's own name.",
    },
    "Relation": {
        "head": "Where it starts: a position in the document's entities, from 0.",
        "tail": "Where it ends, likewise.",
        "label": "One of the model's relation labels.",
        "score": "The model's confidence, from 0 to 1.",
    },
    "Explanation": {
        **_PLACE,
        "first": "The entities that the first look found here.",
        "rivals": "The others that it thought possible.",
        "query": "What was looked up, or null.",
        "facts": "The entries that the look-up found.",
        "final": "The entities that are here in the answer.",
        "rule": "The rules that hold here, each with its file and line. Left out if none does.",
    },
    "Hit": {
        "title": "The entry's name.",
        "text": "Its facts.",
        "score": "How well it matches the query. Higher is better.",
    },
}


def described(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI description, with a line for each field."""
    description = app.openapi()
    for shape, meanings in _MEANINGS.items():
        for name, meaning in meanings.items():
            description["components"]["schemas"][shape]["properties"][name]["description"] = meaning
    return description
