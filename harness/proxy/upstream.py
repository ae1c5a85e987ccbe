"""The servers behind the proxy, and the headers that go to and from them."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

import httpx

from harness.config import Config
from harness.config.schema import PROVIDERS
from harness.config.trust import is_default, is_loopback
from harness.errors import InputError, ProviderError
from harness.proxy.protocols import CHAT, MESSAGES, Protocol
from harness.proxy.trace import Trace

Headers = Sequence[tuple[bytes, bytes]]

_OWN = b"x-harness-"
_OF_ONE_HOP = b"""connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding
upgrade host expect content-length accept-encoding""".split()
_CONNECTING = 15  # seconds. A reply has no limit: the client has its own, and hanging up ends the call


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # below /v1, as it was written
    query: str
    raw_headers: Headers
    body: bytes

    @cached_property
    def headers(self) -> Mapping[str, str]:
        return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in self.raw_headers}


def protocol_of(path: str, headers: Mapping[str, str]) -> Protocol:
    """The two APIs share paths such as /models, and then the headers tell."""
    known = (protocol for protocol in (MESSAGES, CHAT) if path.removeprefix("/v1").startswith(protocol.path))
    return next(known, MESSAGES if "anthropic-version" in headers or "x-api-key" in headers else CHAT)


def root(config: Config, protocol: Protocol) -> str:
    """Where /v1 is. A provider other than the default one serves both protocols, unless told otherwise."""
    provider = config.provider
    usual = PROVIDERS[protocol.name] if is_default(provider.base_url, provider.protocol) else provider
    base = getattr(config.proxy, f"{protocol.name}_url") or usual.base_url
    return protocol.wire.url(base).removesuffix(protocol.path)


def streams(response: httpx.Response) -> bool:
    return "event-stream" in response.headers.get("content-type", "")


def passed(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> list[tuple[bytes, bytes]]:
    dropped, named = {*_OF_ONE_HOP, *others}, ((name.lower(), value) for name, value in headers)
    return [(name, value) for name, value in named if name not in dropped and not name.startswith(_OWN)]


class Upstream:
    def __init__(self, config: Config, protocol: Protocol) -> None:
        self.protocol, self.root = protocol, root(config, protocol)
        local = is_loopback(self.root)
        self._http = httpx.AsyncClient(
            timeout=httpx.Timeout(None, connect=_CONNECTING),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            trust_env=not local,
            verify=self.root.startswith("https:") or not local,
        )

    @asynccontextmanager
    async def send(self, request: Request, body: bytes, trace: Trace) -> AsyncIterator[httpx.Response]:
        """With the client's headers and none of ours: no key, and no cookie of another client's."""
        url = self.root + request.path + (request.query and f"?{request.query}")
        headers = [*passed(request.raw_headers), (b"accept-encoding", b"identity")]
        try:
            outgoing = httpx.Request(request.method, url, headers=headers, content=body)
            with trace.calling_upstream():
                async with aclosing(await self._http.send(outgoing, stream=True)) as response:
                    if response.is_error:
                        trace.upstream_errors.append("4xx" if response.is_client_error else "5xx")
                    yield response
        except httpx.InvalidURL:
            raise InputError("The request's path is not a valid URL.") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            trace.upstream_errors.append("connect")
            raise ProviderError(
                f"Cannot connect to {self.root}. Start it, or check the config.", 502
            ) from None
        except httpx.HTTPError:
            raise self.hung_up(trace) from None

    def hung_up(self, trace: Trace) -> ProviderError:
        trace.upstream_errors.append("hung_up")
        return ProviderError(f"{self.root} hung up before the reply was complete.", 502)

    async def close(self) -> None:
        await self._http.aclose()
