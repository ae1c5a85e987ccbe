"""mcp."""

import threading
from argparse import Namespace
from concurrent.futures import Future

from harness.cli import common, logs, signals


def mcp(arguments: Namespace) -> None:
    common.require("mcp", "mcp")
    from harness.mcp import server

    logs.start("warning")
    with signals.stoppable(), common.open_harness(arguments, resume=True) as harness:
        door, served = server(harness, common.user(arguments)), Future[None]()

        def run() -> None:
            try:
                served.set_result(door.run("stdio"))
            except Exception as error:
                served.set_exception(error)

        # The SDK's read of standard input cannot be interrupted, so a signal must find us outside it.
        threading.Thread(target=run, name="harness-mcp", daemon=True).start()
        served.result()
