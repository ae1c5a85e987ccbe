"""The routes for a load balancer and for Prometheus."""

from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from harness.proxy.metrics import MEDIA_TYPE
from harness.proxy.service import Proxy
from harness.server import owner
from harness.server.guards import matches

ALIVE, READY = "/healthz", "/readyz"

_FRESH = {"cache-control": "no-store"}


def routes(proxy: Proxy, tokens: Sequence[str]) -> list[Route]:
    """If there are `tokens`, the metrics need one of them. All are async, so none waits for a thread."""

    async def alive(request: Request) -> Response:
        return PlainTextResponse("Alive.\n", 200, _FRESH)

    async def ready(request: Request) -> Response:
        cause = await proxy.unready()
        return PlainTextResponse(f"{cause or 'Ready.'}\n", 503 if cause else 200, _FRESH)

    async def metrics(request: Request) -> Response:
        if tokens and not any(matches(owner.given(request), token) for token in tokens):
            advice = "Send the proxy's token or the owner's as a bearer token.\n"
            return PlainTextResponse(advice, 401, {"www-authenticate": "Bearer"})
        return Response(await proxy.metrics.page(), 200, _FRESH, MEDIA_TYPE)

    return [Route(ALIVE, alive), Route(READY, ready), Route("/metrics", metrics)]
