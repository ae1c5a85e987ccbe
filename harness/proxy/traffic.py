"""The requests under way, and bringing them to an end."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness.proxy.client import Client

log = logging.getLogger("harness")


class Stopping(Exception):
    """A request came too late, or outlasted the grace."""


class Traffic:
    def __init__(self) -> None:
        self.stopping = False
        self._under_way: dict[asyncio.Timeout, Client] = {}
        self._idle = asyncio.Event()

    @property
    def clients(self) -> list[Client]:
        return list(self._under_way.values())

    @asynccontextmanager
    async def admitting(self, client: Client) -> AsyncIterator[None]:
        if self.stopping:
            raise Stopping("This server is stopping. Try again.")
        limit = asyncio.timeout(None)
        try:
            async with limit:
                self._under_way[limit] = client
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            raise Stopping("This server stopped before the reply was complete. Try again.") from None
        finally:
            del self._under_way[limit]
            if self.stopping and not self._under_way:
                self._idle.set()

    def stop(self, grace: float) -> None:
        """Admit no more, and cut what is still under way in `grace` seconds. It may be called again."""
        self.stopping = True
        if not self._under_way:
            self._idle.set()
        elif grace:
            log.warning("Stopping. %d requests have %g s to finish.", len(self._under_way), grace)
        for limit in self._under_way:
            if not limit.expired():
                limit.reschedule(asyncio.get_running_loop().time() + grace)

    async def stopped(self) -> None:
        """Wait until every request has ended, and its turn is stored."""
        await self._idle.wait()
