"""A client of Home Assistant's WebSocket API. Only this module handles the access token."""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from ...runtime.errors import UserError
from ...runtime.types import Seconds
from ..wyoming_arguments import TOKEN_VARIABLE

CONNECT_TIMEOUT: Seconds = 5.0
RESPONSE_TIMEOUT: Seconds = 30.0
MAX_MESSAGE_BYTES = 128 * 2**20  # The states of 5,000 entities take a few megabytes.
WEBSOCKET_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
# The library's own logger would write every frame, the token too, at the DEBUG level.
SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL + 1)


class RefusedTokenError(Exception):
    """Home Assistant answered `auth_invalid`, and counted a failed login for this address."""


class CommandError(Exception):
    def __init__(self, command_type: str, code: str) -> None:
        super().__init__(f"the command {command_type} failed with {code!r}")
        self.code = code


@dataclass(frozen=True)
class Credentials:
    """`uri` is that of the WebSocket API."""

    uri: str
    token: str = field(repr=False)

    @classmethod
    def from_environment(cls, url: str) -> "Credentials":
        uri = _to_websocket_uri(url)
        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise UserError(
                f"--home-assistant needs a long-lived access token in the environment variable {TOKEN_VARIABLE}. "
                "Create one in Home Assistant, on the Security tab of your profile."
            )
        return cls(uri, token)

    def redact_token(self, text: str) -> str:
        """A server's error message or close reason may quote what it received."""
        return text.replace(self.token, "<token>")


def _to_websocket_uri(url: str) -> str:
    """The error does not quote `url`, which may contain a password or the token."""
    with suppress(ValueError, KeyError, WebSocketException):
        parts = urlsplit(url)
        path = parts.path.rstrip("/")
        path += "" if path.endswith("/websocket") else "/api/websocket"
        uri = f"{WEBSOCKET_SCHEMES[parts.scheme]}://{parts.netloc}{path}"
        if parse_uri(uri).user_info is None and not parts.query and not parts.fragment:
            return uri
    raise UserError("--home-assistant must be a URL such as http://homeassistant.local:8123, with no user or query")


class Client:
    """An authenticated connection. Events are not returned: they only make `wait_for_event` true."""

    def __init__(self, websocket: ClientConnection) -> None:
        self._websocket, self._last_id, self._has_event = websocket, 0, False

    def call(self, command_type: str, **parameters: Any) -> Any:
        """Return the command's result, or raise `CommandError`."""
        self._last_id += 1
        self._websocket.send(json.dumps({"id": self._last_id, "type": command_type, **parameters}))
        deadline = time.monotonic() + RESPONSE_TIMEOUT
        while True:
            message = self._receive_message(deadline - time.monotonic())
            if message["type"] == "result" and message["id"] == self._last_id:
                break
        if not message["success"]:
            raise CommandError(command_type, message["error"]["code"])
        return message.get("result")

    def call_if_authorized(self, command_type: str, **parameters: Any) -> Any:
        """Return None for a command that needs an administrator, or an integration that is not loaded."""
        try:
            return self.call(command_type, **parameters)
        except CommandError as error:
            if error.code not in ("unauthorized", "unknown_command"):
                raise
        return None

    def wait_for_event(self, timeout: Seconds) -> bool:
        """Return whether any subscribed event has arrived since the last call, waiting up to `timeout` for one."""
        with suppress(TimeoutError):
            self._receive_message(0 if self._has_event else timeout)
        has_event, self._has_event = self._has_event, False
        return has_event

    def _receive_message(self, timeout: Seconds) -> Any:
        message = json.loads(self._websocket.recv(timeout))
        self._has_event |= message["type"] == "event"
        return message


@contextmanager
def open_client(credentials: Credentials) -> Iterator[Client]:
    """Connect and authenticate. With a socket of our own, the library uses no proxy and follows no redirect."""
    address = parse_uri(credentials.uri)
    with socket.create_connection((address.host, address.port), CONNECT_TIMEOUT) as connection:
        connection.settimeout(None)
        with connect(
            credentials.uri,
            sock=connection,
            proxy=None,
            compression=None,
            open_timeout=CONNECT_TIMEOUT,
            close_timeout=CONNECT_TIMEOUT,
            max_size=MAX_MESSAGE_BYTES,
            logger=SILENT_LOGGER,
        ) as websocket:
            _authenticate(websocket, credentials.token)
            yield Client(websocket)


def _authenticate(websocket: ClientConnection, token: str) -> None:
    if json.loads(websocket.recv(RESPONSE_TIMEOUT))["type"] != "auth_required":
        raise ValueError("the server's first message is not Home Assistant's auth_required")
    websocket.send(json.dumps({"type": "auth", "access_token": token}))
    if json.loads(websocket.recv(RESPONSE_TIMEOUT))["type"] != "auth_ok":
        raise RefusedTokenError
