"""The way back to whoever sent a request."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import httpx

from harness.proxy.protocols import Protocol
from harness.proxy.upstream import Headers, passed, streams


@dataclass
class Client:
    start: Callable[[int, Headers], Awaitable[None]]
    write: Callable[[bytes], Awaitable[None]]
    status: int | None = None
    streaming: bool = False

    @property
    def started(self) -> bool:
        return self.status is not None

    async def begin(self, response: httpx.Response, own: Mapping[str, str]) -> None:
        """The body comes decoded, and the date and server are those of our own response."""
        headers = passed(response.headers.raw, b"content-encoding", b"date", b"server")
        self.status, self.streaming = response.status_code, streams(response)
        await self.start(self.status, [*headers, *((k.encode(), v.encode()) for k, v in own.items())])

    async def refuse(self, protocol: Protocol, status: int, message: str) -> None:
        error = protocol.error(status, message)
        if not self.started:
            self.status = status
            await self.start(status, [(b"content-type", b"application/json")])
            await self.write(json.dumps(error).encode())
        elif self.streaming:
            await self.write(protocol.frame(error))
        else:
            raise ConnectionAbortedError(message)  # only a broken connection can still say that it is cut
