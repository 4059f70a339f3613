"""`/stream`: PCM over a WebSocket, and a message for each utterance."""

import json
from contextlib import suppress
from typing import Any

import anyio
from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect, status
from fastapi.concurrency import run_in_threadpool

from ...runtime.audio.resampling import PcmDecoder
from ...runtime.errors import UserError
from ...runtime.types import SAMPLE_RATE
from ..handle import ModelHandle
from ..listener import Listener, SegmentPrediction
from . import limits
from .predict import validate_query

STREAM_DESCRIPTION = """\
`/stream` is a WebSocket, with the query parameters `sample_rate` (default 16000), `threshold` and `context`.
Send binary messages of 16-bit little-endian mono PCM. The text message `{"type": "context", "context": {...}}` replaces
the context from the next utterance on, and `{"type": "end"}` ends the stream. The server sends
`{"type": "answer", "start": SECONDS, "end": SECONDS, ...}` with the fields of `Prediction` for each utterance, or
`{"type": "error", "detail": TEXT}` before it closes the stream.
"""


def create_stream_router(
    handle: ModelHandle, default_threshold: float | None, limiter: limits.ClientLimiter
) -> APIRouter:
    router = APIRouter()

    @router.websocket("/stream")
    async def stream_audio(websocket: WebSocket) -> None:
        await websocket.accept()
        with suppress(WebSocketDisconnect, TimeoutError):
            try:
                with limiter.admit_client():
                    listener = await run_in_threadpool(_create_listener, websocket, handle, default_threshold)
                    await _relay_answers(websocket, listener, handle)
            except UserError as error:
                await _close_with_error(websocket, status.WS_1008_POLICY_VIOLATION, str(error))
            except HTTPException as error:
                await _close_with_error(websocket, status.WS_1013_TRY_AGAIN_LATER, error.detail)
            else:
                await websocket.close()

    return router


def _create_listener(websocket: WebSocket, handle: ModelHandle, default_threshold: float | None) -> Listener:
    validate_query(websocket, ("sample_rate", "threshold", "context"))
    numbers = {}
    for name in websocket.query_params.keys() - {"context"}:
        try:
            numbers[name] = float(websocket.query_params[name])
        except ValueError as error:
            raise UserError(f"{name} must be a number, not {websocket.query_params[name][:80]!r}") from error
    sample_rate, threshold = numbers.get("sample_rate", SAMPLE_RATE), numbers.get("threshold", default_threshold)
    listener = Listener(handle.predictor, sample_rate, threshold)
    listener.set_context(websocket.query_params.get("context"))
    return listener


async def _relay_answers(websocket: WebSocket, listener: Listener, handle: ModelHandle) -> None:
    """Return after the client's `end`. An utterance that a disconnection cuts short is dropped, since it may go on."""
    decode_pcm = PcmDecoder()

    def feed_listener(chunk: bytes) -> list[SegmentPrediction]:
        listener.predictor = handle.predictor
        return listener.feed(decode_pcm(chunk))

    while True:
        message = await _receive_message(websocket)
        if isinstance(message, bytes):
            await _send_answers(websocket, await run_in_threadpool(feed_listener, message), handle)
        elif message["type"] == "context":
            await run_in_threadpool(listener.set_context, message["context"])
        else:
            await _send_answers(websocket, await run_in_threadpool(listener.finish), handle)
            return


async def _receive_message(websocket: WebSocket) -> bytes | dict[str, Any]:
    try:
        with anyio.fail_after(limits.IDLE_TIMEOUT):
            event = await websocket.receive()
    except TimeoutError as error:
        raise UserError(f"no message arrived for {limits.IDLE_TIMEOUT:g} s") from error
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if event.get("bytes") is not None:
        return bytes(event["bytes"])
    with suppress(ValueError, RecursionError):
        match message := json.loads(event["text"]):
            case {"type": "end", **other_keys} | {"type": "context", "context": _, **other_keys} if not other_keys:
                return dict(message)
    raise UserError('a text message must be {"type": "context", "context": {...}} or {"type": "end"}')


async def _send_answers(websocket: WebSocket, segments: list[SegmentPrediction], handle: ModelHandle) -> None:
    for segment in segments:
        handle.report_utterance(segment.waveform, segment.prediction, segment.version)
        await _send_message(websocket, {"type": "answer", **segment.to_dict()})


async def _close_with_error(websocket: WebSocket, close_code: int, detail: str) -> None:
    await _send_message(websocket, {"type": "error", "detail": detail})
    await websocket.close(close_code)


async def _send_message(websocket: WebSocket, message: dict[str, Any]) -> None:
    with anyio.fail_after(limits.IDLE_TIMEOUT):
        await websocket.send_text(json.dumps(message))
