"""Who may use the server: no page of another site, and for the log only this machine or the holder of a token."""

import secrets
from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


class SameOriginMiddleware:
    """Refuses requests from other sites' pages, and adds `SECURITY_HEADERS` to every response."""

    def __init__(self, app: ASGIApp, allowed_hosts: Collection[str]) -> None:
        self._app, self._allowed_hosts = app, {"localhost", *map(str.lower, allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        if not (problem := self._find_problem(HTTPConnection(scope))):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # Before the handshake, this is status 403.
        else:
            await JSONResponse({"detail": problem}, 403)(scope, receive, send_with_headers)

    def _find_problem(self, connection: HTTPConnection) -> str | None:
        # DNS rebinding needs a name of the other site's, so any IP address is safe.
        host_name, headers = _get_host_name(connection), connection.headers
        if host_name not in self._allowed_hosts and not _parse_address(host_name):
            return f"the Host header names {host_name!r}; if that is this server, start it with --allow-host"
        own_origins = [f"{scheme}://{headers['host']}".lower() for scheme in ("http", "https")]
        is_link_to_page = connection.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        is_same_site = is_link_to_page or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_same_site or headers.get("origin", own_origins[0]).lower() not in own_origins:
            return "requests from another site's page are refused"
        return None


def require_log_access(request: Request, token: str) -> None:
    """A proxy on this machine connects from loopback too, so a local request must also name a loopback host."""
    is_local = (
        request.client is not None
        and is_loopback(request.client.host)
        and is_loopback(_get_host_name(request))
        and not any(name in request.headers for name in PROXY_HEADERS)
    )
    has_token = secrets.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode())
    if not is_local and not has_token:
        raise HTTPException(403, "from another machine, the log needs the link that slu serve printed when it started")


def is_loopback(host: str) -> bool:
    address = _parse_address(host)
    return address.is_loopback if address else host == "localhost"


def _get_host_name(connection: HTTPConnection) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{connection.headers.get('host', '')}").hostname or ""
    return ""


def _parse_address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None
