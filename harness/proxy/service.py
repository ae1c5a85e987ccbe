"""The proxy as a service: it admits requests, answers for their failures, accounts for them, and stops."""

import asyncio
import logging
from dataclasses import replace

from harness import tokens
from harness.config import Config
from harness.errors import AccessError, BudgetError, HarnessError, InputError, ProviderError
from harness.proxy import relay
from harness.proxy.client import Client
from harness.proxy.conversation import Shared
from harness.proxy.metrics import Metrics
from harness.proxy.probe import Probe, Unanswered
from harness.proxy.protocols import CHAT, MESSAGES
from harness.proxy.trace import Trace
from harness.proxy.traffic import Stopping, Traffic
from harness.proxy.upstream import Request, Upstream, protocol_of
from harness.runner.workspace import Workspace

_STATUSES = {InputError: 400, BudgetError: 400, AccessError: 403, ProviderError: 502}

log = logging.getLogger("harness")


class Proxy:
    """Use it from one event loop."""

    def __init__(self, workspace: Workspace) -> None:
        self.config = workspace.config
        self.traffic = Traffic()
        self.metrics = Metrics(workspace, self.traffic)
        self._upstreams = {protocol: Upstream(self.config, protocol) for protocol in (MESSAGES, CHAT)}
        self._shared = Shared(workspace)
        self._store = Probe("The store", workspace.check)
        tokens.prepare()

    async def serve(self, request: Request, client: Client) -> None:
        protocol = protocol_of(request.path, request.headers)
        trace = Trace(protocol.name)
        try:
            async with self.traffic.admitting(client):
                await relay.forward(self._shared, self._upstreams[protocol], request, client, trace)
        except asyncio.CancelledError:
            trace.outcome = "abandoned"
            raise
        except Stopping as reason:
            trace.outcome = "stopped"
            await client.refuse(protocol, 503, str(reason))
        except HarnessError as error:
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            if status == 500:
                log.error("A request failed: %s", error)
            await client.refuse(protocol, status, str(error))
        except Exception as error:
            log.exception("A request failed.")
            await client.refuse(protocol, 500, f"The proxy failed with {type(error).__name__}. See its log.")
        finally:
            trace.status = client.status or trace.status
            self.account(trace)

    def account(self, trace: Trace) -> None:
        trace.end()
        self.metrics.count(trace)
        log.info("request", extra={"fields": trace.fields()})

    async def unready(self) -> str | None:
        """Why requests should go elsewhere, if they should."""
        if self.traffic.stopping:
            return "Stopping."
        try:
            await self._store.answer()
        except Unanswered as cause:
            return str(cause)
        return None

    async def close(self) -> None:
        self._store.close()
        self.metrics.close()
        for upstream in self._upstreams.values():
            await upstream.close()


def frugal(config: Config) -> Config:
    """For a harness that serves: it calls no model in the background unless `proxy.use_model` says so."""
    batch = replace(config.memory.batch, use_model=config.proxy.use_model)
    return replace(config, memory=replace(config.memory, batch=batch))
