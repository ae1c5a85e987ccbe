"""The app that `harness serve` runs, and running it."""

import os
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount

from harness.config.trust import is_loopback
from harness.errors import ConfigError
from harness.proxy.relay import Proxy
from harness.runner.workspace import Workspace
from harness.server.guards import SameSite, refusal
from harness.server.proxying import Proxying

_CLOSING = 5  # seconds that replies under way get at a stop


def build(workspace: Workspace, host: str, routes: Sequence[BaseRoute] = ()) -> Starlette:
    """The proxy under /v1, beside `routes`. They share the checks of Host and Origin, but not its token."""
    variable = workspace.config.proxy.token_env
    token, local = os.environ.get(variable, "").strip(), is_loopback(address(host, 1))
    if not local and not token:
        raise ConfigError(
            f"Listening on {host} needs a token. Set {variable or 'proxy.token_env'}, "
            "and have clients send it in an x-harness-token header."
        )
    proxy = Proxy(workspace)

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

    return Starlette(
        routes=[*routes, Mount("/v1", Proxying(proxy, token))],
        middleware=[Middleware(SameSite, local=local)],
        exception_handlers={404: not_found},
        lifespan=lifespan,
    )


def address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
        raise ConfigError(
            f"Cannot listen on {host}, port {port}: {reason}. Change --host or --port."
        ) from None
    listener.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )  # or each event would wait for the last's ACK
    return listener


def server(app: Starlette) -> uvicorn.Server:
    """It logs no requests, since their addresses may hold keys."""
    settings = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=120,  # longer than clients keep an idle connection, so that they close it first
        timeout_graceful_shutdown=_CLOSING,
    )
    return uvicorn.Server(settings)
