"""POST /v1/messages, streamed, with retries."""

import asyncio
import json
import os
from functools import cached_property

import httpx

from harness.config.schema import Provider
from harness.config.trust import is_default, is_loopback
from harness.errors import ProviderError
from harness.messages import Json, to_json
from harness.providers import sse
from harness.providers.failures import Explainer, Failure
from harness.providers.reply import Reply

VERSION = "2023-06-01"  # the one that gateways and local servers also know


class Client:
    """Use it from one event loop."""

    def __init__(self, settings: Provider) -> None:
        self.settings = settings
        self.url = (
            settings.base_url.rstrip("/").removesuffix("/messages").removesuffix("/v1") + "/v1/messages"
        )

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
        if not key and is_default(self.url):
            raise ProviderError(
                f"No API key: set {variable}, or point provider.base_url at a local server.", 401
            )
        if not (key.isascii() and key.isprintable()):
            raise ProviderError(f"The key in {variable} has characters that no key has. Set it again.", 401)
        return key

    async def send(self, request: Json, reply: Reply, key_variable: str = "") -> None:
        """Fill in `reply` as it arrives, so that the caller keeps whatever came before a failure."""
        explain = Explainer(self.settings, self.url, request["model"], self.key(key_variable))
        body = to_json(request).encode()
        for attempt in range(self.settings.max_retries + 1):
            try:
                await self._attempt(body, reply, explain)
                return
            except Failure as failure:
                # Text that the user has seen cannot be taken back.
                if not failure.transient or reply.text or attempt == self.settings.max_retries:
                    raise failure.error from None
                await asyncio.sleep(failure.delay(attempt))
                reply.reset()

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    async def _attempt(self, body: bytes, reply: Reply, explain: Explainer) -> None:
        headers = {"content-type": "application/json", "anthropic-version": VERSION}
        if explain.key:  # Anthropic takes either header; each gateway takes one of them
            headers |= {"x-api-key": explain.key, "authorization": f"Bearer {explain.key}"}
        try:
            async with self._http.stream("POST", self.url, content=body, headers=headers) as response:
                if not response.is_success:
                    raise explain.response(response.status_code, response.headers, await response.aread())
                if "event-stream" in response.headers.get("content-type", ""):
                    async for event in sse.data(response.aiter_bytes()):
                        _take(event, reply, explain)
                else:
                    _take(whole := await response.aread(), reply, explain)
                    if not reply.finished:
                        raise explain.nonsense(whole)
        except httpx.HTTPError as error:
            if not reply.finished:
                raise explain.connection(error) from None
        if not reply.finished and not reply.stop_reason:
            raise explain.cut()


def _take(data: bytes, reply: Reply, explain: Explainer) -> None:
    if data in (b"", b"[DONE]"):
        return
    try:
        event = json.loads(data)
    except ValueError:
        event = None
    if not isinstance(event, dict) or "choices" in event:
        raise explain.nonsense(data)
    if event.get("error"):
        raise explain.event(event["error"])
    reply.take(event)
