"""The caller's tools and attachments in the runner, and the cut that it shares with the proxy."""

import asyncio
import io
import re
from itertools import pairwise

import pytest
from PIL import Image

from harness import AsyncHarness, BudgetError, InputError, ProviderError, ToolCall
from harness.config.schema import Prompt
from harness.context import replay
from harness.context.cut import Cutter
from harness.context.replay import Said, tool_result
from harness.tokens import Meter
from harness.wording import Wording
from tests.standin import Fault, Reply, count, request_text, text, thinking, tool_use, violation
from tests.support import chatter, exchange, prose

both = pytest.mark.parametrize(
    "provider", [{}, {"protocol": "openai", "default_model": "gpt-4.1"}], ids=["anthropic", "openai"]
)


def read(page: int, words: int = 150) -> str:
    """Read a page of the ledger."""
    return f"Page {page}. {prose(page, words)} End of page {page}."


def sent(server):
    return request_text(server.seen[-1].body)


def valid(server, budget):
    assert [seen.refusal for seen in server.refused] == []
    assert max(seen.tokens for seen in server.seen) <= budget


def png(side):
    Image.new("RGB", (side, side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@both
def test_tools_run_and_are_stored_but_lookups_are_not(opened, server, provider):
    h = opened(provider=provider)
    h.record("s", exchange("The gate code is 4471."))
    lookup = tool_use("memory_lookup", iri="block-001")
    server.script(
        Reply(text("Reading."), lookup, tool_use("read", page=1), tool_use("read", page="x")),
        Reply(tool_use("write")),
        "Done.",
    )
    *events, done = h.stream("s", "Read it.", tools=[read])
    calls = [event for event in events if isinstance(event, ToolCall)]
    assert [call.failed for call in calls] == [False, True] and done.reply == "Reading.\n\nDone."
    assert h.lookup(f"{done.iri}/result-1") == read(1) and "4471" not in h.lookup(done.iri)
    assert [message.text for message in h.turns("s")[-1].messages] == ["Read it.", "Reading.", "", "Done."]
    assert "There is no write" in sent(server)
    h.ask("s", "And now?")
    assert read(1) in sent(server) and not server.refused


@both
def test_eighty_rounds_keep_the_request_and_every_result(opened, server, provider):
    server.thinks = True
    h = opened(provider=provider, budget={"max_input_tokens": 8000, "token_ratio": 1.0})
    h.record("s", chatter(12))
    server.script(*(Reply(tool_use("read", page=page)) for page in range(1, 81)))
    server.script(Reply(tool_use("memory_lookup", iri="block-013/result-1")), "All read.")
    assert h.ask("s", "Tally order 5512.", tools=[read]) == "All read."
    texts = [request_text(seen.body) for seen in server.seen]
    assert all("Tally order 5512." in each for each in texts) and read(1) in texts[-1]
    assert sum(not after.startswith(before) for before, after in pairwise(texts)) <= 8
    stubs = re.findall(r"\[block-013/result-(\d+)\] read\((\d+)\)", "".join(texts))
    assert ("1", "1") in stubs and all(number == page for number, page in stubs)
    valid(server, 8000)


def test_a_huge_result_and_a_huge_input_fit(opened, server):
    h = opened(budget={"max_input_tokens": 8000})

    def write(content: str) -> str:
        return read(1, 120_000)

    server.script(Reply(tool_use("write", content=prose("input", 16_000))))
    *_, done = h.stream("s", "Write it.", tools=[write])
    assert "End of page 1." in sent(server) and "block-001/result-1" in sent(server)
    assert h.lookup(f"{done.iri}/result-1") == read(1, 120_000)
    h.ask("s", "And now?")
    valid(server, 8000)


def test_the_open_loop_is_sent_unmasked_and_stored_masked(h, server):
    secret, used = "sk-ant-api03-" + "Zq7xLm29Vb" * 5, []

    def login(key: str) -> str:
        used.append(key)
        return f"Accepted {key}"

    server.thinks = True
    server.script(Reply(tool_use("login", key=secret)))
    *_, done = h.stream("s", f"Log in with {secret} now.", tools=[login])
    assert used == [secret] and sent(server).count(secret) == 3 and secret not in h.lookup(done.iri)


def test_rounds_survive_a_failure_and_are_bounded(opened, server):
    h = opened(context={"max_tool_rounds": 3})
    server.script(Reply(tool_use("read", page=1)), Fault.status(500))
    with pytest.raises(ProviderError):
        h.ask("s", "Read it.", tools=[read])
    assert h.lookup("memory:s/block-001/result-1") == read(1) and h.turns("s")[0].status == "failed"
    server.respond = lambda body: Reply(tool_use("read", page=2))
    *_, done = h.stream("s", "Again.", tools=[read])
    assert len(done.requests) == 4 and "max_tool_rounds" in done.notice and not server.refused


def test_an_async_tool_runs_on_the_callers_loop(opened, server):
    loops = []

    async def where() -> str:
        loops.append(asyncio.get_running_loop())
        return "Here."

    async def main():
        await opened(door=AsyncHarness).ask("s", "Where?", tools=[where])
        assert loops == [asyncio.get_running_loop()]

    server.script(Reply(tool_use("where")))
    asyncio.run(main())


@pytest.mark.parametrize("given", [{"tools": read}, {"tools": [read, read]}, {"attachments": "a.png"}])
def test_bad_tools_and_attachments_store_nothing(h, given):
    with pytest.raises(InputError):
        h.ask("s", "Hello.", **given)
    assert not h.sessions()


@both
def test_attachments_are_counted_cut_and_kept_in_view(opened, server, provider, tmp_path):
    h = opened(provider=provider, budget={"max_input_tokens": 4000})
    (tmp_path / "log.txt").write_text(log := read(1, 20_000))
    h.ask("s", "What is this?", attachments=[png(280)])
    h.ask("s", "And its colour?")
    assert "base64" in str(server.seen[-1].body)
    h.ask("s", "What does the log say?", attachments=[tmp_path / "log.txt", png(280)])
    assert "End of page 1." in sent(server) and log in h.lookup("memory:s/block-003")
    with pytest.raises(BudgetError, match="attachments"):
        h.ask("s", "And this?", attachments=[png(2500)])
    valid(server, 4000)


def cutter(rounds, courier=""):
    said = [Said.text("user", "Fix it.")]
    for n, calls in enumerate(rounds):
        uses = [use | {"id": f"c{n}_{k}"} for k, (use, _) in enumerate(calls)]
        results = [tool_result(use["id"], result) for use, (_, result) in zip(uses, calls, strict=True)]
        said += [Said("assistant", (thinking("Hm."), *uses)), Said("user", tuple(results))]
    return Cutter(said, [1] * len(said), Meter(), Wording.load(Prompt()), courier=courier)


def as_request(cut):
    first, *newest = cut.kept.values()
    return {
        "model": "claude-sonnet-5-5",
        "max_tokens": 9,
        "messages": replay.merge([first, *cut.memo, *newest]),
    }


@pytest.mark.parametrize("courier", ["", "memory_search"])
def test_parallel_calls_pair_at_every_budget(courier):
    three = cutter(
        [[(tool_use("read", page=n), read(n, 20 + 40 * k)) for k in range(3)] for n in range(5)], courier
    )
    for room in range(400, 2400, 7):
        request = as_request(three.cut(int(room * 0.6), room, pinned=[0]))
        assert violation(request) is None and count(request) <= room


def test_a_cut_keeps_what_is_still_being_worked_on():
    source = "\n".join(f"def handler_{n}(): return {n}" for n in range(40))
    rounds = [[(tool_use("show", file="/repo/src/app.py"), source)]]
    for n in range(40):
        rounds.append([(tool_use("show", file=f"notes/{n}.md"), read(n))])
        rounds += [[(tool_use("lint", target="src/app.py"), "ok")]] * (n % 4 == 0)
    kept = request_text(as_request(cutter(rounds).cut(2500, 4000, pinned=[0])))
    assert source in kept and read(39) in kept and read(0) not in kept
