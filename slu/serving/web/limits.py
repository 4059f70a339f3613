"""The limits on clients. `/predict` and `/stream` have no authentication."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from fastapi import HTTPException, Request

from ...runtime.types import Seconds

MAX_CLIENTS = 32  # requests to /predict in progress, and open streams
MAX_MESSAGE_BYTES = 4 * 2**20  # in a WebSocket message
IDLE_TIMEOUT: Seconds = 30.0
UPLOAD_TIMEOUT: Seconds = 60.0


class ClientLimiter:
    """It is used only on the event loop's thread."""

    def __init__(self) -> None:
        self._client_count = 0

    @contextmanager
    def admit_client(self) -> Iterator[None]:
        if self._client_count >= MAX_CLIENTS:
            raise HTTPException(503, f"there are already {MAX_CLIENTS} clients", {"Retry-After": "1"})
        self._client_count += 1
        try:
            yield
        finally:
            self._client_count -= 1


async def read_body(request: Request, max_bytes: int) -> bytes:
    size_error = HTTPException(413, f"the body is larger than the limit of {max_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise size_error
    body = bytearray()
    with anyio.move_on_after(UPLOAD_TIMEOUT):
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise size_error
        return bytes(body)
    raise HTTPException(408, f"the body did not arrive within {UPLOAD_TIMEOUT:g} s", {"Connection": "close"})
