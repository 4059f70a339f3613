"""Running the web application under uvicorn."""

import asyncio
import secrets
import socket
from argparse import Namespace

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from ...runtime.errors import UserError
from ..console import print_status
from ..log.recorder import Recorder
from . import limits
from .access import is_loopback
from .app import create_app
from .grammar_handle import GrammarHandle

SHUTDOWN_TIMEOUT_SECONDS = 3


def run_server(handle: GrammarHandle, recorder: Recorder | None, arguments: Namespace) -> None:
    with bind_socket(arguments.host, arguments.port) as server_socket:
        address, port = server_socket.getsockname()[:2]
        is_shared, token = not is_loopback(address), secrets.token_urlsafe(24)
        machine_name = socket.gethostname()
        machine_names = [machine_name, f"{machine_name}.local"] if is_shared else []
        allowed_hosts = [*arguments.allow_host, arguments.host, *machine_names]
        app = create_app(handle, arguments.threshold, recorder, allowed_hosts, token)
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        print_status(f"serving {handle.predictor.version} at {url}{', to anyone who can reach it' * is_shared}")
        if recorder and (is_shared or arguments.allow_host):
            print_status(f"to review the log from another machine, add /#token={token} to the server's URL")
        create_server(app).run([server_socket])


def bind_socket(host: str, port: int) -> socket.socket:
    try:
        server_socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot listen on --host {host} --port {port}: {cause}") from error
    # Connections inherit this. Without it, a response's body waits 40 ms for the acknowledgment of its headers.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server_socket


def create_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_HeaderTimeoutProtocol,
        ws_max_size=limits.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=None,  # The idle timeout finds dead peers, and a client that sends ahead delays its pongs.
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        log_level="warning",
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)


class _HeaderTimeoutProtocol(H11Protocol):
    """Closes a connection that does not complete its first request's headers, for which uvicorn has no timeout."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.loop.call_later(limits.IDLE_TIMEOUT, self._close_if_unused)

    def _close_if_unused(self) -> None:
        if self.cycle is None and self.transport.get_protocol() is self:  # A WebSocket has another protocol.
            self.transport.close()
