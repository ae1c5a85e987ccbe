"""What `serve` and `mcp` log, and what they never do."""

import json
import logging
import shlex
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from harness import InputError, ProviderError, StoreError
from harness.cli.logs import Lines
from tests.agents import Agent
from tests.processes import PATIENCE, configure, output, printed, served, started
from tests.standin import Fault, Reply, tool_use
from tests.support import chatter, exchange

CANARY = "canary-4471-in-the-mine"


def parsed(line):
    return dict(field.split("=", 1) for field in shlex.split(line))


def logged():
    return [parsed(line) for line in output().splitlines() if line.startswith("time=")]


def test_a_request_has_one_line_at_the_level_info(server):
    configure(server)
    with served("--log-level", "info") as (process, url):
        (agent := Agent(url)).say("Hello")
        process.terminate()
        process.wait(PATIENCE)
    (line,) = logged()
    assert abs(datetime.fromisoformat(line["time"]) - datetime.now(UTC)) < timedelta(minutes=10)
    assert int(line["ms"]) >= int(line["added_ms"]) >= 0
    assert line.items() >= {
        ("msg", "request"),
        ("protocol", "anthropic"),
        ("status", "200"),
        ("outcome", "ok"),
        ("sent", str(server.seen[0].tokens)),
        ("turn", agent.response.headers["x-harness-turn"]),
    }


def test_a_provider_that_echoes_the_workers_prompt_is_not_quoted(opened, server, caplog):
    server.respond = lambda body: Fault.status(400, CANARY)
    h = opened(batch={"use_model": True})
    h.record("s", exchange(CANARY), use_model=True)
    h.flush()
    (line,) = map(Lines().format, caplog.records)
    assert "ProviderError (400)" in line and CANARY not in line


def test_no_failure_of_serve_brings_text_or_a_secret_to_its_output(server, monkeypatch):
    bugs = """
from harness.memory import minutes
from harness.proxy.conversation import Conversation
from harness.server import inspector
Conversation.look_up = lambda self, reply: int(str(reply))
minutes.extracted = lambda turn: {}[turn.said_by("user")]
inspector._CALLS["worker"] = lambda workspace, text: int(text)
"""
    monkeypatch.setenv("HARNESS_OWNER_TOKEN", CANARY)
    monkeypatch.setenv("HARNESS_PROXY_TOKEN", CANARY)
    server.key = CANARY
    configure(server, "memory.batch.window_size = 1", "proxy.max_message_tokens = 2500")
    secrets = dict.fromkeys(("x-harness-token", "x-harness-user", "x-harness-session"), CANARY)
    secrets["authorization"] = f"Bearer {CANARY}"
    faults = Fault.status(400, CANARY), Fault.cut(CANARY), Fault.stream_error(CANARY), Fault.drop()
    server.script(*faults, CANARY, Reply(tool_use("memory_search", query=CANARY)))
    with served("--log-level", "info", first=bugs) as (process, url):
        agent = Agent(url, headers=secrets)
        agent.url += f"?key={CANARY}"
        agent.messages += exchange(CANARY)[:1]
        for _ in range(len(faults) + 1):
            agent.post()
        printed("KeyError")
        agent.messages[:0] = chatter(20, words=120)
        assert "failed with ValueError" in agent.post().text
        assert agent.post(CANARY.encode()).status_code == 400
        with httpx.Client(base_url=url, headers=secrets, trust_env=False) as http:
            assert http.get(f"/v1/{CANARY}").status_code == 404
            assert http.get("/sparql", params={"query": CANARY}).status_code == 400
            assert http.post("/inspector/api/worker", json={"text": CANARY}).status_code == 500
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as bare:
            bare.sendall(f"{CANARY}\r\n\r\n".encode())
            assert b" 400 " in bare.recv(100)
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert CANARY not in output()
    assert sum(line["msg"] == "request" for line in logged()) == 8
    errors = {line["msg"]: line["error"] for line in logged() if "error" in line}
    assert errors["A request failed."].startswith("ValueError at <string>:")
    assert "proxy/relay.py:" in errors["A request failed."] and len(errors) == 3


def test_no_failure_of_mcp_brings_text_to_its_log(server):
    configure(server)
    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": client},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "memory_search", "arguments": {"query": CANARY}},
        },
    ]
    bug = "import harness; harness.Harness.search = lambda self, query, **_: int(query)"
    with started("mcp", first=bug, stdout=subprocess.PIPE) as process:
        for message in messages:
            process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        process.stdin.flush()
        printed("ValueError at")
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
    assert CANARY not in output()


@pytest.mark.parametrize(
    ("logger", "message", "argument", "expected"),
    [
        ("harness", "Failed: %s", KeyError(CANARY), "Failed: KeyError"),
        ("harness", "Failed: %s", InputError(CANARY), "Failed: InputError"),
        ("harness", "Failed: %s", ProviderError(CANARY, 400), "Failed: ProviderError (400)"),
        ("harness", "Failed: %s", OSError(28, "", CANARY), "Failed: OSError (No space left on device)"),
        ("harness", "Failed: %s", StoreError('The "disk" is full.'), 'Failed: The "disk" is full.'),
        ("harness", "%s is down.", f"http://ana:{CANARY}@localhost/v1", "http://localhost/v1 is down."),
        ("harness", "%s", "Two\nlevel=lines", r"Two\nlevel=lines"),
        ("pypdf", f"Bad object {CANARY} %s", CANARY, "pypdf reported trouble at library/reader.py:7."),
    ],
)
def test_a_record_is_one_line_that_quotes_nobody(logger, message, argument, expected):
    record = logging.LogRecord(logger, logging.ERROR, "/a/library/reader.py", 7, message, (argument,), None)
    assert parsed(Lines().format(record))["msg"] == expected
