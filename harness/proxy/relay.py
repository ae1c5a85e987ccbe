"""A request on its way through: prepare, call, follow lookups, record, reply."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl

import httpx

from harness.errors import ProviderError
from harness.providers import sse
from harness.proxy.bodies import Unmanaged
from harness.proxy.client import Client
from harness.proxy.conversation import Conversation, Shared
from harness.proxy.splice import SPLICES, Splice
from harness.proxy.trace import Trace
from harness.proxy.upstream import Request, Upstream, streams
from harness.runner.workspace import Workspace

RECOVERIES = 3  # times that a request is changed after the upstream has refused it
GRACE = 2  # rounds in which a model that has used up its lookups is told so


async def forward(shared: Shared, upstream: Upstream, request: Request, client: Client, trace: Trace) -> None:
    """As part of its conversation if it is one that we manage, and otherwise as it is."""
    protocol, own = upstream.protocol, {}
    if (request.method, request.path) == ("POST", protocol.path):
        headers = {**request.headers, **{f"?{k.lower()}": v for k, v in parse_qsl(request.query)}}
        try:
            conversation = await asyncio.to_thread(
                Conversation, shared, protocol, headers, request.body, trace
            )
            splice = SPLICES[protocol](conversation.body)
            await Relay(shared.workspace, upstream, request, client, trace, conversation, splice).run()
            return
        except Unmanaged as reason:
            own = {"x-harness-notice": f"passed through: {reason}"}
    async with upstream.send(request, request.body, trace) as response:
        await client.begin(response, own)
        async for chunk in response.aiter_bytes():
            await client.write(chunk)
    trace.outcome = "failed" if response.is_error else "ok"


@dataclass
class Relay:
    workspace: Workspace
    upstream: Upstream
    request: Request
    client: Client
    trace: Trace
    conversation: Conversation
    splice: Splice
    recorded: bool = False

    async def run(self) -> None:
        try:
            await _storing(self.conversation.prepare)
            await self._converse()
        finally:
            self.trace.turn = self.conversation.turn
            self.trace.usage = self.splice.usage + self.splice.heard.usage
            if not self.recorded:
                await _storing(self.conversation.fail)

    async def _converse(self) -> None:
        splice = self.splice
        left = self.workspace.config.context.max_lookup_rounds + GRACE
        while response := await self._round():
            waits = splice.heard.stop_reason in ("tool_use", "end_turn") and not splice.calls(ours=False)
            if not (left and waits and splice.calls(ours=True)):
                return await self._end(response)
            left -= 1
            await _storing(self._look_up)
        return None

    async def _end(self, response: httpx.Response) -> None:
        splice = self.splice
        ending = splice.ending() if self.client.streaming else splice.whole(response.content)
        self.recorded, self.trace.saved = True, self.conversation.saved
        await _storing(self._record)  # before the end is sent, which acknowledges it
        if not self.client.started:
            await self.client.begin(response, self.conversation.headers())
        await self.client.write(ending)
        self.trace.outcome = "ok"

    async def _round(self) -> httpx.Response | None:
        """One call, heard to its end. None if it failed, and the client has been told."""
        conversation, splice, client = self.conversation, self.splice, self.client
        for recoveries in range(RECOVERIES + 1):
            async with self.upstream.send(self.request, conversation.request(), self.trace) as response:
                if response.is_success and streams(response):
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
        if splice.broken:
            self.trace.upstream_errors.append("stream")
        elif not (splice.heard.finished or splice.heard.stop_reason):
            raise self.upstream.hung_up(self.trace)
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


async def _storing(work: Callable[[], None]) -> None:
    """Do it in a thread. A cancellation waits for it, so that a request that has ended writes no more."""
    working = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(working)
    except asyncio.CancelledError:
        await asyncio.wait([working])
        raise
