"""One call of every public method, command and endpoint, for a user of a filled store."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path
from uuid import uuid4

import httpx

from benchmarks import crowd
from harness import Harness
from tests.support import chatter, exchange

USER, SESSION = crowd.user(0), crowd.session(0)
QUESTION = "When did Caroline go to the support group, and what did she say of it?"
TURN = f"memory:{SESSION}/block-050"
QUERY = f"SELECT ?content {{ <{TURN}> mem:content ?content }}"
TOKEN = "the-owners-own-token"

Calls = dict[str, Callable[[], object]]


def methods(h: Harness, folder: Path) -> Calls:
    own, at = {"user": USER}, {"user": USER, "session": SESSION}
    seeds = count(uuid4().int % 10**9)

    def note() -> str:
        return h.remember(f"Crate {next(seeds)} is in the cellar.", **own).iri

    return {
        "lookup": partial(h.lookup, TURN, **own),
        "lookup, a session": partial(h.lookup, f"memory:{SESSION}", **own),
        "turns, the last 100": partial(h.turns, last=100, **at),
        "sessions": partial(h.sessions, **own),
        "sessions, everyone's": h.sessions,
        "prompt": lambda: h.prompt(text=QUESTION, **at),
        "ask": lambda: h.ask(text=QUESTION, **at),
        "stream": lambda: list(h.stream(text=QUESTION, **at)),
        "record": lambda: h.record(messages=chatter(1, seed=next(seeds)), **at),
        "rehearse": lambda: h.rehearse(messages=exchange(QUESTION), **at),
        "flush": h.flush,
        "search": partial(h.search, QUESTION, **own),
        "search, a period": partial(h.search, since="2026-01-01", until="2026-01-02", **own),
        "sparql": partial(h.sparql, QUERY, **own),
        "blackboard": partial(h.blackboard, **at),
        "remember": note,
        "amend": lambda: h.amend(note(), priority=0.9, **own),
        "notes": partial(h.notes, **own),
        "profile": partial(h.profile, **own),
        "review": partial(h.review, **own),
        "digest": partial(h.digest, date(2026, 1, 1), **own),
        "group": lambda: h.group(f"group-{next(seeds)}", **own),
        "import_file, 100 turns": lambda: h.import_file(_transcript(folder), f"in-{next(seeds)}", **own),
        "forget, dry run": partial(h.forget, TURN, dry_run=True, **own),
    }


def bulk_methods(h: Harness, folder: Path) -> Calls:
    """Those whose work is the size of the user's memory, or of the store."""
    return {
        "turns, all": partial(h.turns, SESSION, user=USER),
        "export": partial(h.export, io.BytesIO(), user=USER),
        "export, as RDF": partial(h.export, folder / "export.nq", user=USER),
        "backup": lambda: shutil.rmtree(h.backup(folder / "backup").folder),
        "forget": lambda: h.forget(h.record(SESSION, chatter(1), user=USER)[0], user=USER),
    }


def commands(folder: Path) -> Calls:
    """Each is a process of its own, so it includes starting and opening the store."""
    own, at = ("--user", USER), ("--user", USER, "-s", SESSION)
    lines = {
        "--help": ["--help"],
        "lookup": ["lookup", TURN, *own],
        "sessions": ["sessions", *own],
        "sparql": ["sparql", QUERY, *own],
        "search": ["search", QUESTION, *own],
        "prompt": ["prompt", QUESTION, *at],
        "ask": ["ask", QUESTION, *at],
        "chat, one turn": ["chat", *at],
        "notes": ["notes", *own],
        "remember": ["remember", "The kiln is in the yard.", *own],
        "profile": ["profile", *own],
        "digest": ["digest", "2026-01-01", *own],
        "import, 100 turns": ["import", str(_transcript(folder)), "-s", f"in-{uuid4().hex}", *own],
        "flush": ["flush"],
    }
    calls: Calls = {name: partial(command, folder, *line) for name, line in lines.items()}
    return calls | {
        "serve, until it listens": partial(_start, folder),
        "mcp, one search": partial(_mcp, folder),
    }


def command(folder: Path, *arguments: str) -> None:
    subprocess.run(**_process(folder, *arguments), input=QUESTION, check=True, capture_output=True)


@contextmanager
def endpoints(folder: Path) -> Iterator[Calls]:
    with _served(folder) as url, httpx.Client(base_url=url, trust_env=False, timeout=None) as http:

        def call(path: str, body: object = None, **headers: str) -> None:
            headers["authorization"] = f"Bearer {TOKEN}"
            http.request(
                "GET" if body is None else "POST", path, json=body, headers=headers
            ).raise_for_status()

        def converse(path: str, model: str, **headers: str) -> None:
            history = [*chatter(60, words=700), {"role": "user", "content": f"{QUESTION} {uuid4().hex}"}]
            call(path, {"model": model, "max_tokens": 100, "messages": history}, **headers)

        notebook, session = {"name": f"~{USER}"}, {"name": SESSION}
        inspected = {
            "sessions": {},
            "turns": session,
            "turn": session | {"number": 50},
            "request": session | {"number": 50},
            "try": session | {"text": QUESTION},
            "chart": session,
            "notebooks": {},
            "notes": notebook,
            "entities": notebook,
            "worker": {},
        }
        version = {"anthropic-version": "2023-06-01"}
        yield {
            **{path: partial(call, path) for path in ("/healthz", "/readyz", "/metrics", "/inspector/")},
            "/sparql": partial(call, str(httpx.URL("/sparql", params={"query": QUERY}))),
            "/v1/messages, 60 turns": partial(converse, "/v1/messages", "claude-sonnet-5-5", **version),
            "/v1/chat/completions, 60 turns": partial(converse, "/v1/chat/completions", "gpt-4.1"),
            **{
                f"inspector: {n}": partial(call, f"/inspector/api/{n}", body) for n, body in inspected.items()
            },
        }


@contextmanager
def _served(folder: Path) -> Iterator[str]:
    with subprocess.Popen(**_process(folder, "serve", "--port", "0"), stdout=subprocess.PIPE) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0]
        finally:
            process.terminate()


def _start(folder: Path) -> None:
    with _served(folder):
        pass


def _mcp(folder: Path) -> None:
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "", "version": ""}}
    search = {"name": "memory_search", "arguments": {"query": QUESTION}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(**_process(folder, "mcp", "--user", USER), **pipes) as process:
        for message in (
            {"id": 1, "method": "initialize", "params": client},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": search},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            assert "id" not in message or "result" in json.loads(process.stdout.readline())


def _process(folder: Path, *arguments: str) -> dict:
    environment = os.environ | {f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "DATA", "STATE")}
    # As in an installed package, modules are compiled once.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    line = [sys.executable, "-m", "harness", "--config", str(folder / "config.toml"), *arguments]
    return {"args": line, "env": environment | {"HARNESS_OWNER_TOKEN": TOKEN}, "text": True}


def _transcript(folder: Path) -> Path:
    (file := folder / "transcript.json").write_text(json.dumps(chatter(100)))
    return file
