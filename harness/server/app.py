"""The app that `harness serve` runs."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount

from harness.config.trust import is_loopback
from harness.errors import ConfigError
from harness.proxy.service import Proxy
from harness.server import monitoring
from harness.server.guards import SameSite, refusal
from harness.server.proxying import Proxying
from harness.server.running import address


def build(proxy: Proxy, host: str, owners_token: str, routes: Sequence[BaseRoute] = ()) -> Starlette:
    """The proxy under /v1, beside `routes`. They share the checks of Host and Origin, but not its token."""
    variable = proxy.config.proxy.token_env
    token, local = os.environ.get(variable, "").strip(), is_loopback(address(host, 1))
    if not local and not token:
        raise ConfigError(
            f"Listening on {host} needs a token. Set {variable or 'proxy.token_env'}, "
            "and have clients send it in an x-harness-token header."
        )

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        await proxy.close()

    def not_found(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        advice = (
            "The API is under /v1: an OpenAI client's base URL ends in /v1, and an Anthropic one's does not."
        )
        return refusal(request.scope, error.status_code, f"{error.detail}. {advice}")

    monitors = monitoring.routes(proxy, () if local else (token, owners_token))
    return Starlette(
        routes=[*routes, *monitors, Mount("/v1", Proxying(proxy, token))],
        middleware=[Middleware(SameSite, local=local, exempt=(monitoring.ALIVE, monitoring.READY))],
        exception_handlers={404: not_found},
        lifespan=lifespan,
    )
