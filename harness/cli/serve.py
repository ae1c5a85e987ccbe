"""serve."""

import gc
import signal
from argparse import Namespace

from harness.cli import common, logs, signals
from harness.config import load


def serve(arguments: Namespace) -> None:
    common.require("server", "prometheus_client", "starlette", "uvicorn")
    from harness.proxy.protocols import CHAT, MESSAGES
    from harness.proxy.service import Proxy, frugal
    from harness.proxy.upstream import root
    from harness.server import app, inspector, owner, running

    logs.start(arguments.log_level)
    config, token = frugal(load(arguments.config)), owner.token()
    with signals.stoppable(), common.open_harness(arguments, resume=True, settings=config) as harness:
        proxy, routes = Proxy(harness._workspace), inspector.routes(harness._workspace, token)
        built = app.build(proxy, arguments.host, token, routes)
        server = running.Server(built, proxy.traffic, arguments.grace)
        with running.listen(arguments.host, arguments.port) as listener:
            signal.signal(signal.SIGINT, server.handle_exit)  # also before it runs, and as the store closes
            signals.on_stop(server.handle_exit)
            here = running.address(arguments.host, listener.getsockname()[1])
            print(f"Listening on {here}, with {config.proxy.max_message_tokens:,} tokens for messages.")
            print(f"  ANTHROPIC_BASE_URL={here}     goes to {root(config, MESSAGES)}")
            print(f"  OPENAI_BASE_URL={here}/v1     goes to {root(config, CHAT)}")
            print(f"The inspector is at {inspector.link(here, token)}", flush=True)
            gc.freeze()  # or the garbage of each parsed history would have all the modules searched too
            server.run([listener])
