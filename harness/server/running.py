"""Listening, serving and stopping."""

import asyncio
import signal
import socket
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from harness.errors import ConfigError
from harness.proxy.traffic import Traffic

_FLUSHING = 5  # seconds for the last bytes and the inspector's calls, once the proxy's requests have ended


class Server(uvicorn.Server):
    """One signal lets requests finish within `grace` seconds, a second cuts them, and a third kills.

    It listens until they have ended, so that a load balancer hears that it is stopping, and not dead.
    """

    def __init__(self, app: ASGIApp, traffic: Traffic, grace: float) -> None:
        settings = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # addresses may hold keys
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=120,  # longer than clients keep an idle connection, so that they close first
            timeout_graceful_shutdown=_FLUSHING,
        )
        super().__init__(settings)
        self._traffic, self._grace = traffic, grace
        self._hurried = False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._hurried:
            signal.signal(sig, signal.SIG_DFL)
            signal.raise_signal(sig)
        self._hurried, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._traffic.stop(self._grace)
        stopped = asyncio.ensure_future(self._traffic.stopped())
        while not stopped.done():
            if self._hurried:
                self._traffic.stop(0)
            await asyncio.wait([stopped], timeout=0.1)
        await super().shutdown(sockets)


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
    # Or each event would wait for the last's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
