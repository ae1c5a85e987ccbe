"""mcp."""

from argparse import Namespace

from harness.cli import common


def mcp(arguments: Namespace) -> None:
    common.require("mcp", "mcp")
    from harness.mcp import server

    with common.open_harness(arguments, resume=True) as harness:
        server(harness, common.user(arguments)).run("stdio")
