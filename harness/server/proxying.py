"""Handing a request under /v1 to the proxy, for as long as its client stays."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from harness.proxy import upstream
from harness.proxy.client import Client
from harness.proxy.service import Proxy
from harness.proxy.trace import Trace
from harness.server.guards import matches, refusal

MAX_BYTES = 128 << 20  # the Messages API's own limit


@dataclass(frozen=True)
class Proxying:
    proxy: Proxy
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request, path = Request(scope, receive), scope["raw_path"].decode("latin-1")
        with suppress(ClientDisconnect, ConnectionAbortedError):
            if self.token and not matches(request.headers.get("x-harness-token", ""), self.token):
                refused = 401, "Send the proxy's token in x-harness-token."
            elif ".." in scope["path"].split("/") or not path.startswith("/v1/"):
                refused = 404, "The path must stay under /v1."
            elif (body := await _body(request)) is None:
                refused = 413, f"A request is at most {MAX_BYTES >> 20} MB."
            else:
                parts = path.removeprefix("/v1"), scope["query_string"].decode("latin-1"), scope["headers"]
                await self._serve(upstream.Request(request.method, *parts, body), receive, send)
                return
            self.proxy.account(Trace(upstream.protocol_of(path, request.headers).name, refused[0]))
            await refusal(scope, *refused)(scope, receive, send)

    async def _serve(self, request: upstream.Request, receive: Receive, send: Send) -> None:
        async def start(status: int, headers: upstream.Headers) -> None:
            await send({"type": "http.response.start", "status": status, "headers": headers})

        async def write(data: bytes) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": True})

        serving = asyncio.ensure_future(self.proxy.serve(request, Client(start, write)))
        leaving = asyncio.ensure_future(receive())  # the body has been read, so only a hang-up can come
        try:
            await asyncio.wait([serving, leaving], return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                serving.result()
                await send({"type": "http.response.body"})
        finally:
            serving.cancel()
            leaving.cancel()


async def _body(request: Request) -> bytes | None:
    chunks, size = [], 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > MAX_BYTES:
            return None
        chunks.append(chunk)
    return b"".join(chunks)
