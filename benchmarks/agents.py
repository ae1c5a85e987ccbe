"""Replay agents' runs through `harness serve`, against the strict stand-in. The tables are Markdown."""

import asyncio
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.common import scratch, table
from harness.messages import render
from harness.providers.openai import to_blocks
from harness.transcripts.files import items
from tests.agents import CHAT_MODEL, Agent
from tests.standin import Reply, StandIn, count, thinking
from tests.support import prose

BUDGET = 32_000
STREAMS = 200
EVERY = 10  # a peer is slow, so it gets only every tenth request, and so do we beside it
TOOL_RUN_BUDGET = 1500


class Timed(StandIn):
    """It notes its own time on each request, which is no part of what a proxy adds."""

    def __enter__(self) -> "Timed":
        super().__enter__()
        self.seconds = seconds = []

        class Handler(self._server.RequestHandlerClass):
            def answer(self, *request) -> None:
                self.started = time.perf_counter()
                super().answer(*request)

            def begin(self, *response) -> None:
                seconds.append(time.perf_counter() - getattr(self, "started", time.perf_counter()))
                super().begin(*response)

        self._server.RequestHandlerClass = Handler
        return self


@contextmanager
def running(command: list[str], folder: Path, **variables: str) -> Iterator[tuple[str, int]]:
    """A server's address and process id. It has a home of its own, and sees no keys."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "HF_HOME")}
    environment = kept | {"HOME": str(folder)} | variables
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    silent = {"stdout": subprocess.DEVNULL, "stderr": None if "harness" in command else subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, cwd=folder, **silent) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", process.pid
        finally:
            process.terminate()


@contextmanager
def ours(api: StandIn, budget: int, ratio: str, embedding: str) -> Iterator[tuple[str, int]]:
    with scratch() as folder:
        (folder / "config.toml").write_text(
            f'provider.base_url = "{api.url}"\nproxy.max_message_tokens = {budget}\n'
            f"models.embedding = {json.dumps(embedding)}\n"
            f"context.budget.token_ratio = {json.dumps(ratio) if ratio == 'auto' else ratio}\n"
        )
        command = [sys.executable, "-m", "harness", "serve", "--config", "config.toml"]
        with running(command, folder, PYTHONPATH=str(Path(__file__).parents[1])) as served:
            yield served


@contextmanager
def headroom(api: StandIn, program: Path) -> Iterator[tuple[str, int]]:
    command = [str(program), "proxy", "--no-telemetry", "--no-rate-limit", "--no-subscription-tracking"]
    command += ["--anthropic-api-url", api.url, "--openai-api-url", api.url]
    quiet = {"HEADROOM_OFFLINE": "1", "HEADROOM_BEACON": "off", "HEADROOM_UPDATE_CHECK": "off"}
    quiet |= {"DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with scratch() as folder, running(command, folder, **quiet) as served:
        yield served


def replay(api: Timed, url: str, run: list[dict], every: int = 1) -> list[float]:
    """The milliseconds added to each request. With all of them sent, the replies' thinking goes back too."""
    names = sorted({block["name"] for m in run for block in m["content"] if block["type"] == "tool_use"})
    agent, added = Agent(url, tools=names), []
    for message in run:
        if message["role"] == "user" or (len(agent.messages) // 2) % every:
            agent.messages.append(message)
            continue
        api.respond = Reply(*[thinking(prose(len(added), 14))] * (every == 1), *message["content"])
        before = len(api.seconds)
        agent.send()
        added.append((agent.seconds - sum(api.seconds[before:])) * 1000)
    return added


def edits_in_view(run: list[dict], requests: list[dict]) -> tuple[int, int]:
    """Of the edits whose old text is in the full history, those with 90% of its lines in their request."""
    shown, history, sent = [], "", iter(requests)
    for message in run:
        request = next(sent) if message["role"] == "assistant" else None
        for block in message["content"]:
            if block.get("name") == "edit" and (old := block["input"]["oldText"]) in history:
                text = "\n".join(render(each["content"]) for each in request["messages"])
                lines = [line for line in map(str.strip, old.splitlines()) if len(line) > 3]
                shown.append(sum(line in text for line in lines) >= 0.9 * len(lines))
        history += "\n" + render(message["content"])
    return sum(shown), len(shown)


def message_tokens(api: StandIn) -> list[int]:
    """Of each request, all but the client's own system prompt and tools."""

    def own(body: dict) -> list[dict]:
        return [tool for tool in body.get("tools", ()) if "memory_" in str(tool)]

    def said(body: dict) -> list[dict]:
        return [message for message in body["messages"] if message["role"] != "system"]

    return [count({"messages": said(seen.body), "tools": own(seen.body)}) for seen in api.seen]


def coding_run(folder: Path) -> list[dict]:
    ((_, case),) = items(folder / "coding.jsonl.gz")
    return [{"role": message["role"], "content": message["content"]} for message in case["messages"]]


def coding(chosen) -> None:
    run, rows, times = coding_run(chosen.data), [], {}
    with Timed() as full:
        times["no proxy"] = replay(full, full.url, run)
    for budget, ratio in (
        (b, ratio) for b in chosen.budget or [BUDGET] for ratio in chosen.ratio or ["1.0", "auto"]
    ):
        with Timed() as api, ours(api, budget, ratio, chosen.embedding) as (url, _):
            added = replay(api, url, run)
        times[name := f"harness at {budget:,}, token_ratio {ratio}"] = added
        rows.append((name, api))
    lines = []
    for name, api in [("full history", full), *rows]:
        shown, edits = edits_in_view(run, [seen.body for seen in api.seen if not seen.refusal])
        sizes = f"{max(message_tokens(api)):,}", f"{api.billed:,.0f}", f"{full.billed / api.billed:.2f}"
        lines.append(
            (name, len(api.seen), len(api.refused), *sizes, f"{shown / edits:.3f} ({shown}/{edits})")
        )
    table(
        "The coding run",
        ["", "requests", "refused", "largest", "billed", "times under", "edits in view"],
        lines,
    )
    if chosen.headroom:
        with Timed() as api, ours(api, BUDGET, "1.0", chosen.embedding) as (url, _):
            times["harness, sent every tenth request"] = replay(api, url, run, EVERY)
        with Timed() as api, headroom(api, chosen.headroom) as (url, _):
            added = replay(api, url, run, EVERY)
        times[f"headroom, likewise (its largest request: {max(message_tokens(api)):,} tokens)"] = added
    table(
        "Milliseconds from sending a request to the end of its stream, less the stand-in's",
        ["", "requests", "median", "95th percentile", "most"],
        (
            (
                name,
                len(ms),
                *(f"{n:.0f}" for n in (statistics.median(ms), sorted(ms)[len(ms) * 95 // 100], max(ms))),
            )
            for name, ms in times.items()
        ),
    )


def streams(chosen) -> None:
    """Each is a conversation of its own that is over the budget, and none ends before all have begun."""
    run, waiting = coding_run(chosen.data), []
    end = next(n for n in range(1, len(run), 2) if count({"messages": run[:n]}) > BUDGET * 1.1)

    def respond(body: dict) -> Reply:
        waiting.append(body)
        deadline = time.monotonic() + 300
        while len(waiting) < STREAMS and time.monotonic() < deadline:
            time.sleep(0.25)
        return Reply(prose(0, 200), delay=0.25)

    async def stream(http: httpx.AsyncClient, url: str, number: int) -> bool:
        agent = Agent(url, headers={"x-harness-session": str(number)})
        agent.messages = run[:end]
        response = await http.post(agent.url, json=agent.body(), headers=agent.headers)
        return response.text.rstrip().endswith('"message_stop"}')

    async def together(url: str) -> list[bool | BaseException]:
        async with httpx.AsyncClient(limits=httpx.Limits(max_connections=None), timeout=600) as http:
            return await asyncio.gather(
                *(stream(http, url, n) for n in range(STREAMS)), return_exceptions=True
            )

    with StandIn() as api, ours(api, BUDGET, "1.0", chosen.embedding) as (url, process):
        api.respond, started = respond, time.monotonic()
        errors = sum(outcome is not True for outcome in asyncio.run(together(url)))
        seconds, status = time.monotonic() - started, Path(f"/proc/{process}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
    row = len(waiting), f"{count({'messages': run[:end]}):,}", errors, f"{seconds:.0f}", f"{peak:.0f}"
    table("Streams at once", ["streams", "tokens of history each", "errors", "seconds", "peak MB"], [row])


def tool_runs(chosen) -> None:
    runs = [run["messages"] for _, run in items(chosen.data / "formats" / "openai-tool-runs.jsonl")]
    with StandIn() as api, ours(api, TOOL_RUN_BUDGET, "1.0", chosen.embedding) as (url, _):
        cut = 0
        for number, run in enumerate(runs):
            names = {call["function"]["name"] for m in run for call in m.get("tool_calls") or ()}
            agent = Agent(url, CHAT_MODEL, tools=sorted(names), system=None, stream=bool(number % 2))
            for message in run:
                if message["role"] == "assistant":
                    api.script(Reply(*to_blocks(message)))
                    agent.send()
                    cut += agent.response.headers["x-harness-tokens-saved"] != "0"
                else:
                    agent.messages.append(message)
    row = len(runs), len(api.seen), cut, len(api.refused), f"{max(message_tokens(api)):,}"
    table(
        f"Tool runs in OpenAI's format at {TOOL_RUN_BUDGET:,}",
        ["runs", "requests", "cut", "refused", "largest"],
        [row],
    )


PARTS = {"coding": coding, "streams": streams, "tool-runs": tool_runs}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.agents", description=__doc__)
    add = parser.add_argument
    add("part", nargs="?", choices=PARTS, help="default: all")
    add("--data", type=Path, required=True, metavar="DIR", help="has coding.jsonl.gz and formats/")
    add("--headroom", type=Path, metavar="PROGRAM", help="also time this `headroom`, from a venv of its own")
    add("--budget", type=int, action="append", help=f"coding: repeatable (default: {BUDGET})")
    add("--ratio", action="append", help="coding: token_ratio; repeatable (default: 1.0 and auto)")
    add("--embedding", default="none", help="models.embedding, such as a folder (default: none)")
    chosen = parser.parse_args()
    for part in [chosen.part] if chosen.part else PARTS:
        PARTS[part](chosen)


if __name__ == "__main__":
    main()
