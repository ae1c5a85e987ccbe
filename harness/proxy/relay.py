"""A request on its way through: prepare, call, follow lookups, record, reply."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl

import httpx

from harness import tokens
from harness.config import Config
from harness.errors import AccessError, BudgetError, HarnessError, InputError, ProviderError
from harness.providers import sse
from harness.proxy.bodies import Unmanaged
from harness.proxy.conversation import Conversation, Shared
from harness.proxy.protocols import CHAT, MESSAGES, Protocol
from harness.proxy.splice import SPLICES, Splice
from harness.proxy.upstream import Headers, Request, Upstream, passed, protocol_of
from harness.runner.workspace import Workspace

RECOVERIES = 3  # times that a request is changed after the upstream has refused it
GRACE = 2  # rounds in which a model that has used up its lookups is told so

_STATUSES = {InputError: 400, BudgetError: 400, AccessError: 403, ProviderError: 502}

log = logging.getLogger("harness")


@dataclass
class Client:
    """The way back."""

    start: Callable[[int, Headers], Awaitable[None]]
    write: Callable[[bytes], Awaitable[None]]
    started: bool = False
    streaming: bool = False

    async def begin(self, response: httpx.Response, own: Mapping[str, str]) -> None:
        """The body comes decoded, and the date and server are those of our own response."""
        headers = passed(response.headers.raw, b"content-encoding", b"date", b"server")
        self.started, self.streaming = True, _streams(response)
        await self.start(
            response.status_code, [*headers, *((k.encode(), v.encode()) for k, v in own.items())]
        )


class Proxy:
    """Use it from one event loop."""

    def __init__(self, workspace: Workspace) -> None:
        self.upstreams = {protocol: Upstream(workspace.config, protocol) for protocol in (MESSAGES, CHAT)}
        self._workspace = workspace
        self._shared = Shared(workspace, workspace.graph.setting("id") or "")
        tokens.count("")  # so that the first request does not wait for the vocabulary

    async def serve(self, request: Request, client: Client) -> None:
        protocol = protocol_of(request.path, request.headers)
        try:
            if (request.method, request.path) == ("POST", protocol.path):
                await self._converse(protocol, request, client)
            else:
                await self._pass(protocol, request, client, {})
        except HarnessError as error:
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            await _refuse(protocol, client, status, str(error))
        except Exception as error:
            log.exception("A request failed.")
            await _refuse(
                protocol, client, 500, f"The proxy failed with {type(error).__name__}. See its log."
            )

    async def close(self) -> None:
        for upstream in self.upstreams.values():
            await upstream.close()

    async def _pass(self, protocol: Protocol, request: Request, client: Client, own: dict[str, str]) -> None:
        async with self.upstreams[protocol].send(request, request.body) as response:
            await client.begin(response, own)
            async for chunk in response.aiter_bytes():
                await client.write(chunk)

    async def _converse(self, protocol: Protocol, request: Request, client: Client) -> None:
        def prepared() -> Conversation:
            parameters = {f"?{name.lower()}": value for name, value in parse_qsl(request.query)}
            conversation = Conversation(
                self._shared, protocol, {**request.headers, **parameters}, request.body
            )
            conversation.prepare()
            return conversation

        try:
            conversation = await asyncio.to_thread(prepared)
        except Unmanaged as reason:
            await self._pass(protocol, request, client, {"x-harness-notice": f"passed through: {reason}"})
            return
        splice = SPLICES[protocol](conversation.body)
        relay = Relay(self._workspace, self.upstreams[protocol], request, client, conversation, splice)
        try:
            await relay.run()
        finally:
            if not relay.recorded:  # not awaited, since this task may have been cancelled
                asyncio.get_running_loop().run_in_executor(None, conversation.fail)


@dataclass
class Relay:
    workspace: Workspace
    upstream: Upstream
    request: Request
    client: Client
    conversation: Conversation
    splice: Splice
    recorded: bool = False

    async def run(self) -> None:
        splice = self.splice
        left = self.workspace.config.context.max_lookup_rounds + GRACE
        while response := await self._round():
            waits = splice.heard.stop_reason in ("tool_use", "end_turn") and not splice.calls(ours=False)
            if not (left and waits and splice.calls(ours=True)):
                return await self._end(response)
            left -= 1
            await asyncio.to_thread(self._look_up)
        return None

    async def _end(self, response: httpx.Response) -> None:
        splice = self.splice
        ending = splice.ending() if self.client.streaming else splice.whole(response.content)
        self.recorded = True
        await asyncio.to_thread(self._record)  # before the end is sent, which acknowledges it
        if not self.client.started:
            await self.client.begin(response, self.conversation.headers())
        await self.client.write(ending)

    async def _round(self) -> httpx.Response | None:
        """One call, heard to its end. None if it failed, and the client has been told."""
        conversation, splice, client = self.conversation, self.splice, self.client
        for recoveries in range(RECOVERIES + 1):
            async with self.upstream.send(self.request, conversation.request()) as response:
                if response.is_success and _streams(response):
                    return response if await self._stream(response) else None
                await response.aread()
            if response.is_success and not client.started:
                splice.begin(conversation.ours, conversation.rewritten)
                splice.take_whole(response.content)
                if splice.heard.finished:
                    return response
            curable = response.status_code in (400, 413, 422, 500) and recoveries < RECOVERIES
            if not curable or not await asyncio.to_thread(conversation.recover, response.text):
                break
        await self._pass_error(response)
        return None

    async def _stream(self, response: httpx.Response) -> bool:
        splice = self.splice
        splice.begin(self.conversation.ours, self.conversation.rewritten)
        if not self.client.started:
            await self.client.begin(response, self.conversation.headers())
        async for frames in sse.frames(response.aiter_bytes()):
            if data := b"".join(map(splice.take, frames)):
                await self.client.write(data)
        if not (splice.broken or splice.heard.finished or splice.heard.stop_reason):
            raise self.upstream.hung_up()
        return not splice.broken

    async def _pass_error(self, response: httpx.Response) -> None:
        if not self.client.started:
            await self.client.begin(response, self.conversation.headers())
            await self.client.write(response.content)
            return
        with suppress(ValueError):
            if isinstance(error := response.json(), dict) and error.get("error"):
                await self.client.write(self.splice.protocol.frame({"type": "error"} | error))
                return
        raise ProviderError(
            f"{self.upstream.root} answered {response.status_code} in the middle of the reply."
        )

    def _look_up(self) -> None:
        self.conversation.learn(self.splice.heard)
        self.conversation.look_up(self.splice.message())

    def _record(self) -> None:
        """The reply is paid for, so the client gets it even if it cannot be stored."""
        splice = self.splice
        with self.workspace.reporting():
            self.conversation.learn(splice.heard)
            unseen = splice.message() if splice.spliced else None
            self.conversation.finish(splice.told, splice.usage + splice.heard.usage, unseen)


def frugal(config: Config) -> Config:
    """For a harness that serves: it calls no model in the background unless `proxy.use_model` says so."""
    batch = replace(config.memory.batch, use_model=config.proxy.use_model)
    return replace(config, memory=replace(config.memory, batch=batch))


def _streams(response: httpx.Response) -> bool:
    return "event-stream" in response.headers.get("content-type", "")


async def _refuse(protocol: Protocol, client: Client, status: int, message: str) -> None:
    error = protocol.error(status, message)
    if not client.started:
        await client.start(status, [(b"content-type", b"application/json")])
        await client.write(json.dumps(error).encode())
    elif client.streaming:
        await client.write(protocol.frame(error))
    else:
        raise ConnectionAbortedError(message)  # only a broken connection can still say that the body is cut
