"""A request to a model's server, streamed, with retries."""

import asyncio
import os
from collections.abc import Iterable
from functools import cached_property

import httpx

from harness.config.schema import Provider
from harness.config.trust import is_default, is_loopback
from harness.errors import InputError, ProviderError
from harness.messages import Json, to_json
from harness.plain_json import from_json
from harness.providers import sse
from harness.providers.failures import Explainer, Failure
from harness.providers.reply import Reply
from harness.providers.wire import WIRES, Reader, Wire


class Client:
    """Use it from one event loop."""

    def __init__(self, settings: Provider, wire: Wire | None = None) -> None:
        self.settings = settings
        self.wire = wire or WIRES[settings.protocol]()
        self.url = self.wire.url(settings.base_url)

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            timeout=httpx.Timeout(self.settings.timeout_seconds, pool=None),
            limits=httpx.Limits(max_connections=None),
            trust_env=not is_loopback(self.url),  # a proxy cannot reach our loopback
            verify=self.url.startswith("https:")
            or not is_loopback(self.url),  # certificates take time to load
        )

    def key(self, variable: str = "") -> str:
        variable = variable or self.settings.api_key_env
        key = os.environ.get(variable, "").strip()
        if not key and is_default(self.url, self.settings.protocol):
            raise ProviderError(
                f"No API key: set {variable}, or point provider.base_url at a local server.", 401
            )
        if not (key.isascii() and key.isprintable()):
            raise ProviderError(f"The key in {variable} has characters that no key has. Set it again.", 401)
        return key

    async def send(self, request: Json, reply: Reply, key_variable: str = "") -> None:
        """Fill in `reply` as it arrives, so that the caller keeps whatever came before a failure."""
        explain = Explainer(self.settings, self.url, request["model"], self.key(key_variable))
        body, refused, attempt = self.wire.body(request), [], 0
        while True:
            try:
                return await self._attempt(to_json(body).encode(), reply, explain)
            except Failure as failure:
                if reply.text:  # what the user has seen cannot be taken back
                    raise failure.error from None
                if failure.transient and attempt < self.settings.max_retries:
                    await asyncio.sleep(failure.delay(attempt))
                    attempt += 1
                else:  # a refusal may tell how this model wants to be asked
                    refused.append(body)
                    self.wire.adapt(body, failure.complaint)
                    if (body := self.wire.body(request)) in refused:
                        raise failure.error from None
                reply.reset()

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    async def _attempt(self, body: bytes, reply: Reply, explain: Explainer) -> None:
        headers = {"content-type": "application/json", **self.wire.headers(explain.key)}
        read = self.wire.reader()

        def take(data: bytes) -> None:
            try:
                for event in self._events(data, read, explain):
                    reply.take(event)
            except InputError as error:
                raise explain.unusable(error) from None
            except (ValueError, TypeError, AttributeError):  # not JSON, or not of the protocol's shape
                raise explain.nonsense(data, self.wire.title) from None

        try:
            async with self._http.stream("POST", self.url, content=body, headers=headers) as response:
                if not response.is_success:
                    raise explain.response(response.status_code, response.headers, await _whole(response))
                if "event-stream" in response.headers.get("content-type", ""):
                    async for data in sse.data(response.aiter_bytes()):
                        take(data)
                else:
                    take(whole := await _whole(response))
                    if not reply.finished:
                        raise explain.nonsense(whole, self.wire.title)
        except httpx.HTTPError as error:
            if not reply.finished:
                raise explain.connection(error) from None
        if not reply.finished and not reply.stop_reason:
            raise explain.cut()

    def _events(self, data: bytes, read: Reader, explain: Explainer) -> Iterable[Json]:
        if data in (b"", b"[DONE]"):
            return read(None) if data else ()
        piece = from_json(data)
        if piece.get("error"):
            raise explain.event(piece["error"])
        if self.wire.is_foreign(piece):
            raise explain.nonsense(data, self.wire.title)
        return read(piece)


async def _whole(response: httpx.Response) -> bytes:
    return b"".join([chunk async for chunk in sse.limited(response.aiter_bytes())])
