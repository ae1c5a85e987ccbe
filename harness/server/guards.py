"""Keeping web pages and strangers away from a server that holds someone's memory."""

import secrets
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.config.trust import is_loopback
from harness.proxy.upstream import protocol_of


@dataclass(frozen=True)
class SameSite:
    """Refuses a page of another origin and, on loopback, a name that only DNS rebinding would bring here."""

    app: ASGIApp
    local: bool
    exempt: Container[str]  # paths that give nothing away, and are asked for under any name or none

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] not in self.exempt
        complaint = self._complaint(Headers(scope=scope)) if guarded else None
        await (refusal(scope, 403, complaint) if complaint else self.app)(scope, receive, send)

    def _complaint(self, headers: Headers) -> str | None:
        host = headers.get("host", "")
        with suppress(ValueError):
            if self.local and ("@" in host or not is_loopback(f"//{host}")):
                return "This server answers only as localhost or at a loopback address."
            if "origin" not in headers or urlsplit(headers["origin"]).netloc == host:
                return None
        return "Requests from web pages of other origins are refused."


def matches(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())


def refusal(scope: Scope, status: int, message: str) -> Response:
    """In the shape that the client's protocol gives to errors."""
    return JSONResponse(protocol_of(scope["path"], Headers(scope=scope)).error(status, message), status)
