"""Signals, sent to real processes."""

import json
import os
import pty
import select
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from harness import Harness
from harness.config import load
from tests.agents import Agent, events
from tests.processes import PATIENCE, configure, output, printed, served, started
from tests.standin import Fault, Reply
from tests.support import eventually, exchange

ENDLESS = Reply("Once upon a time.", delay=600)
# Without it, a process that left its store open would pass for one that closed it.
TELL_CLOSING = """
import harness, pathlib
close = harness.Harness.close
harness.Harness.close = lambda self: (close(self), pathlib.Path("closed").touch())
"""


@pytest.fixture(autouse=True)
def config(server):
    configure(server)


def stored(process):
    """Each turn's status and text, once the process has stopped as it should."""
    assert process.wait(PATIENCE) == 0, output()
    assert Path("closed").exists() and "Traceback" not in output() and "level=error" not in output()
    with Harness(load(None), resume=False) as h:
        rows = h.sparql("SELECT ?status ?text { ?turn a mem:Turn; mem:status ?status; mem:content ?text }")
    return sorted((row["status"], row["text"]) for row in rows)


def asking(url, text, **fields):
    agent = Agent(url, **fields)
    agent.messages += exchange(text)[:1]
    return agent


def test_serve_turns_unready_and_lets_a_reply_finish(server):
    released = threading.Event()
    server.script(lambda body: released.wait(PATIENCE) and "The end.")
    with served(first=TELL_CLOSING) as (process, url), ThreadPoolExecutor() as pool:
        reply = pool.submit(asking(url, "A story").send)
        assert eventually(lambda: server.seen, PATIENCE)
        process.terminate()
        printed("Stopping")
        ready = httpx.get(f"{url}/readyz", trust_env=False)
        assert (ready.status_code, ready.text) == (503, "Stopping.\n")
        assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
        assert asking(url, "Too late").post().status_code == 503
        released.set()
        assert reply.result() == "The end."
        assert stored(process) == [("complete", "User: A story\n\nAssistant: The end.")]


@pytest.mark.parametrize(
    ("grace", "signals"),
    [("0.2", [signal.SIGHUP]), ("600", [signal.SIGINT, signal.SIGTERM])],
    ids=["grace", "twice"],
)
def test_serve_cuts_replies_short_and_keeps_what_was_asked(server, grace, signals):
    server.respond = lambda body: ENDLESS if body["stream"] else Fault.hang(600)
    with served("--grace", grace, first=TELL_CLOSING) as (process, url), ThreadPoolExecutor() as pool:
        whole = pool.submit(asking(url, "Whole", stream=False).post)
        agent = asking(url, "Streamed")
        with httpx.stream(
            "POST", agent.url, json=agent.body(), headers=agent.headers, trust_env=False, timeout=PATIENCE
        ) as streamed:
            assert eventually(lambda: len(server.seen) == 2, PATIENCE)
            for each in signals:
                process.send_signal(each)
                printed("Stopping")
            assert "stopped before the reply" in events(streamed.read().decode())[-1]["error"]["message"]
        assert whole.result().status_code == 503
        assert stored(process) == [("failed", "User: Streamed"), ("failed", "User: Whole")]


def test_serve_stores_a_turn_that_is_cut_while_it_is_being_prepared(server):
    slowly = """
import time
from harness.proxy.conversation import Conversation
prepare = Conversation.prepare
Conversation.prepare = lambda self: (print("Preparing", flush=True), time.sleep(0.5), prepare(self))
"""
    server.respond = ENDLESS
    with served("--grace", "0", first=TELL_CLOSING + slowly) as (process, url), ThreadPoolExecutor() as pool:
        pool.submit(asking(url, "A story").post)
        printed("Preparing")
        process.terminate()
        assert stored(process) == [("failed", "User: A story")]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_mcp_closes_while_its_client_is_silent(stop):
    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}
    with started("mcp", first=TELL_CLOSING) as process:
        process.stdin.write(json.dumps(hello).encode() + b"\n")
        process.stdin.flush()
        printed("serverInfo")
        process.send_signal(stop)
        assert stored(process) == []


def test_chat_keeps_the_turn_that_a_signal_cuts(server):
    server.script("Hello.", ENDLESS)
    with started("chat", first=TELL_CLOSING) as process:
        process.stdin.write(b"Hi\nA story\n")
        process.stdin.flush()
        assert eventually(lambda: len(server.seen) == 2, PATIENCE)
        process.terminate()
        assert stored(process) == [("complete", "User: Hi\n\nAssistant: Hello."), ("failed", "User: A story")]


@contextmanager
def in_a_terminal(monkeypatch):
    """A chat whose keys and hang-up become signals, and a way to read its screen up to some text."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    outer, inner = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    with (
        os.fdopen(outer, "r+b", buffering=0) as terminal,
        started("chat", first=TELL_CLOSING + "import os; os.login_tty(0)", **streams) as process,
    ):
        os.close(inner)

        def until(text):
            screen = b""
            while text.encode() not in screen:
                assert select.select([terminal], [], [], PATIENCE)[0], screen
                screen += terminal.read(65536)
            return screen

        until("›")
        yield process, terminal, until


@pytest.mark.parametrize("replying", [True, False], ids=["replying", "waiting"])
def test_chat_closes_with_its_terminal(server, monkeypatch, replying):
    server.script(ENDLESS)
    with in_a_terminal(monkeypatch) as (process, terminal, _):
        if replying:
            terminal.write(b"A story\r")
            assert eventually(lambda: server.seen, PATIENCE)
        terminal.close()
        assert stored(process) == [("failed", "User: A story")] * replying


def test_no_line_of_a_stopped_or_tall_reply_is_shown_twice(server, monkeypatch):
    server.script(Reply("Once upon a time. " * 200, delay=0.2), "Taller than the screen. " * 400 + "Finis")
    with in_a_terminal(monkeypatch) as (_, terminal, until):
        terminal.write(b"A story\r")
        until("Once")
        terminal.write(b"\x03")
        assert b"^C" not in until("Stopped")  # which would wrap, and have the wrong line rubbed out
        terminal.write(b"Another\r")
        assert until("cache:").count(b"Finis") == 1
