"""serve."""

import gc
import signal
import sys
from argparse import Namespace

from harness.cli import common
from harness.config import load


def serve(arguments: Namespace) -> None:
    common.require("server", "starlette", "uvicorn")
    from harness.proxy.protocols import CHAT, MESSAGES
    from harness.proxy.relay import frugal
    from harness.proxy.upstream import root
    from harness.server import app, inspector, owner

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn passes it on, and the store must close
    config, token = frugal(load(arguments.config)), owner.token()
    with common.open_harness(arguments, resume=True, settings=config) as harness:
        routes = inspector.routes(harness._workspace, token)
        server = app.server(app.build(harness._workspace, arguments.host, routes))
        with app.listen(arguments.host, arguments.port) as listener:
            here = app.address(arguments.host, listener.getsockname()[1])
            print(f"Listening on {here}, with {config.proxy.max_message_tokens:,} tokens for messages.")
            print(f"  ANTHROPIC_BASE_URL={here}     goes to {root(config, MESSAGES)}")
            print(f"  OPENAI_BASE_URL={here}/v1     goes to {root(config, CHAT)}")
            print(f"The inspector is at {inspector.link(here, token)}", flush=True)
            gc.freeze()  # or the garbage of each parsed history would have all the modules searched too
            server.run([listener])
