"""`POST /predict`: one answer for one audio file."""

import base64
import json
from collections.abc import Collection
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import HTTPConnection

from ...runtime.audio.io import MAX_BYTES, decode_audio
from ...runtime.context import validate_names
from ...runtime.errors import AudioError, UserError
from ...runtime.prediction import Prediction
from ...runtime.types import SAMPLE_RATE
from ..handle import ModelHandle
from .limits import ClientLimiter, read_body

ERROR_STATUSES = {"unreadable": 400, "too_long": 413}  # by a prediction's reason
JSON_BODY_SCHEMA = {
    "type": "object",
    "required": ["audio"],
    "additionalProperties": False,
    "properties": {
        "audio": {"type": "string", "contentEncoding": "base64"},
        "context": {"type": "object", "description": "A context that is too large for the URL."},
    },
}
REQUEST_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        "application/json": {"schema": JSON_BODY_SCHEMA},
    },
}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    400: {"description": "The audio or a parameter is invalid. `detail` says why."},
    413: {"description": "The audio is too long, or the body too large."},
    503: {"description": "There are too many clients."},
}


def create_predict_router(handle: ModelHandle, default_threshold: float | None, limiter: ClientLimiter) -> APIRouter:
    router = APIRouter()

    def recognize_body(body: bytes, context: str | None, threshold: float | None) -> Prediction:
        audio, body_context = _parse_json_body(body) if body.lstrip().startswith(b"{") else (body, None)
        predictor = handle.predictor.with_context(context).with_context(body_context)
        threshold = predictor.resolve_threshold(default_threshold if threshold is None else threshold)
        try:
            waveform = decode_audio(audio)
        except AudioError as error:
            return Prediction.from_error(error)
        prediction = predictor.predict(waveform, threshold, sample_rate=SAMPLE_RATE)
        handle.report_utterance(waveform, prediction, predictor.version)
        return prediction

    @router.post(
        "/predict", response_model=Prediction, responses=ERROR_RESPONSES, openapi_extra={"requestBody": REQUEST_BODY}
    )
    async def predict_audio(
        request: Request,
        context: Annotated[str | None, Query(description="A context, as JSON text.")] = None,
        threshold: Annotated[float | None, Query(description="The lowest confidence to accept.")] = None,
    ) -> JSONResponse:
        """Recognize the command in an audio file. The format is read from the body, and not from `Content-Type`."""
        validate_query(request, ("context", "threshold"))
        with limiter.admit_client():
            body = await read_body(request, MAX_BYTES)
            if body.startswith(b"--"):
                raise UserError("the body is a multipart form; send the file itself, as curl --data-binary @FILE does")
            prediction = await run_in_threadpool(recognize_body, body, context, threshold)
        return JSONResponse(asdict(prediction), ERROR_STATUSES.get(prediction.reason or "", 200))

    return router


def validate_query(connection: HTTPConnection, known_names: Collection[str]) -> None:
    """Ignoring a misspelled or repeated `context` would activate intents that the client meant to exclude."""
    validate_names("query", connection.query_params, known_names, "a parameter of this endpoint")
    if len(connection.query_params.multi_items()) > len(connection.query_params):
        raise UserError("query: a parameter appears twice")


def _parse_json_body(body: bytes) -> tuple[bytes, Any]:
    try:
        document = json.loads(body)
        audio = base64.b64decode("".join(document["audio"].split()), validate=True)
    except (ValueError, KeyError, AttributeError, RecursionError) as error:
        raise UserError('a JSON body must have the form {"audio": BASE64_TEXT, "context": {...}}') from error
    validate_names("body", document, ("audio", "context"), "a key of the body")
    return audio, document.get("context")
