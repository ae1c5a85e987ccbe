"""Choosing where the graph is, and how its processes take turns, by the settings."""

import sys
from importlib.util import find_spec
from typing import cast

from harness.config.schema import Memory
from harness.errors import ConfigError
from harness.store.databases import Database
from harness.store.graph import Graph
from harness.store.peers import Peers

_IN_FLIGHT = 1  # seconds for which a server may still be working on a dead process's write


def open_graph(settings: Memory) -> Graph:
    peers = open_peers(settings)
    try:
        return Graph(open_database(settings), peers, settings.l0_graph_endpoint or str(settings.root))
    except BaseException:
        peers.close()
        raise


def open_database(settings: Memory) -> Database:
    if settings.l0_graph_endpoint:
        from harness.store.databases.server import Server

        return Server(settings)
    if sys.platform == "win32":  # it has neither the locks nor the sockets, so one process has the folder
        from harness.store.databases.embedded import Embedded

        return Embedded(settings.root)
    from harness.store.databases.folder import Folder

    return cast(Database, Folder(settings.root))


def open_peers(settings: Memory) -> Peers:
    if settings.redis_url:
        if not find_spec("redis"):
            raise ConfigError('memory.redis_url needs an extra. In the checkout, run: pip install ".[redis]"')
        from harness.store.peers.replicas import Replicas

        return Replicas(settings)
    if sys.platform == "win32":
        return Peers()
    from harness.store.peers.local import Local

    return Local(settings.root / "run", _IN_FLIGHT if settings.l0_graph_endpoint else 0)
