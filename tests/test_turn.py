"""A turn, from the caller's side."""

import asyncio
import inspect
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness import (
    AsyncHarness,
    Done,
    Harness,
    InputError,
    Lookup,
    ProviderError,
    StoreError,
    Text,
)
from tests.standin import Fault, Reply, request_text, text, thinking, tool_use
from tests.support import chatter, current, eventually, prose, seen_text


def test_a_turn_is_stored_whole_under_its_iri(h, server):
    server.script("Use 256 bits.")
    when = datetime(2026, 3, 1, 9, tzinfo=UTC)
    assert h.ask("session-042", "Which key size?", at=when) == "Use 256 bits."
    assert h.lookup("memory:session-042/block-001") == "User: Which key size?\n\nAssistant: Use 256 bits."
    (turn,) = h.turns("session-042")
    assert (turn.status, turn.at, turn.model) == ("complete", when, "claude-sonnet-5-5")
    assert turn.stored_at > when
    assert turn.usage.prompt_tokens == server.seen[0].tokens
    assert "256" in turn.summary


def test_stream_gives_text_then_lookups_then_the_turn(h, server):
    h.record("s", chatter(1))
    server.script(Reply(text("Checking."), tool_use("memory_lookup", iri="block-001")), "Found it.")
    *events, done = h.stream("s", "What was that?")
    assert "".join(e.text for e in events if isinstance(e, Text)) == "Checking.\n\nFound it." == done.reply
    assert [e for e in events if isinstance(e, Lookup)] == [
        Lookup("memory_lookup", {"iri": "block-001"}, False)
    ]
    assert done.iri == "memory:s/block-002"
    assert done.requests == tuple(seen.tokens for seen in server.seen)


def test_prompt_is_what_ask_sends_and_changes_nothing(h, server):
    h.record("s", chatter(30))
    h.flush()
    everything = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"
    before = h.sparql(everything)
    prompt = h.prompt("s", "Where is the kiln?")
    h.prompt("another", "Hello")
    assert h.sparql(everything) == before and not server.seen
    h.ask("s", "Where is the kiln?")
    assert server.seen[0].body == prompt.request


def test_a_session_resumes_after_a_restart_with_the_same_prompt(opened, server):
    server.respond = lambda body: prose(len(server.seen), 200)
    with opened() as h:
        h.ask("s", "Always sign off with your initials.")
        for n in range(45):
            h.ask("s", f"We decided to store crate {n} in the cellar.")
        h.flush()
        before = h.prompt("s", "Where is crate 4?")
    assert opened().prompt("s", "Where is crate 4?") == before


@pytest.mark.parametrize("fault", [Fault.status(500), Fault.drop(), Fault.cut("Half an ans")])
def test_a_failed_turn_keeps_the_text_and_the_session_goes_on(h, server, fault):
    server.script(fault, "Here.")
    with pytest.raises(ProviderError):
        h.ask("s", "A long question that I do not want to type again.")
    assert h.ask("s", "Try again.") == "Here."
    assert [turn.status for turn in h.turns("s")] == ["failed", "complete"]
    assert "do not want to type again" in request_text(server.seen[-1].body)


def test_closing_a_stream_stops_the_reply_and_keeps_what_came(h, server):
    server.script(Reply(text(prose(1, 400)), delay=0.2))
    events = h.stream("s", "Tell me a story.")
    first = next(events)
    events.close()
    (turn,) = h.turns("s")
    assert turn.status == "failed" and first.text in turn.content and prose(1, 400) not in turn.content
    assert h.ask("s", "Go on.") == "Noted."


def test_ctrl_c_during_ask_keeps_the_text(h, server):
    server.script(Fault.hang(5))
    main = threading.get_ident()
    threading.Thread(
        target=lambda: eventually(lambda: server.seen) and signal.pthread_kill(main, signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt):
        h.ask("s", "Keep this.")
    assert [(turn.status, turn.content) for turn in h.turns("s")] == [("failed", "User: Keep this.")]


def test_a_stream_that_is_left_lying_does_not_block_the_session(h):
    abandoned = h.stream("s", "One.")
    next(abandoned)
    assert h.ask("s", "Two.") == "Noted."


def test_acknowledged_turns_survive_kill_9(opened, server, tmp_path):
    script = f"""
from harness import Harness
h = Harness.open(provider={{"base_url": "{server.url}", "api_key_env": "STANDIN_KEY"}},
                 models={{"embedding": "none"}},
                 memory={{"root": r"{tmp_path / "store"}", "batch": {{"use_model": False}}}})
for n in range(1, 10_000):
    h.ask("s", f"Crate number{{n}} arrived.")
    print(n, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        acknowledged = [int(child.stdout.readline()) for _ in range(20)]
        child.kill()
        acknowledged += map(int, child.stdout.read().split())
    h = opened()
    for n in acknowledged:
        assert h.lookup(f"memory:s/block-{n:03d}") == f"User: Crate number{n} arrived.\n\nAssistant: Noted."
        assert h.search(f"number{n}", session="s")[0].turn == n
    h.flush()
    assert "open" not in {turn.status for turn in h.turns("s")}
    assert h.ask("s", "Still there?") == "Noted."


def test_turns_from_many_threads_get_distinct_numbers_and_see_each_other(h, server):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: h.ask("s", f"Message {n}."), range(6)))
    assert sorted(turn.said_by("user") for turn in h.turns("s")) == [f"Message {n}." for n in range(6)]
    assert [len(seen.body["messages"]) for seen in server.seen] == [1, 3, 5, 7, 9, 11]


@pytest.mark.parametrize(
    ("stop", "words"),
    [
        ("max_tokens", "reserve_output_tokens"),
        ("refusal", "declined"),
        ("model_context_window_exceeded", "window"),
    ],
)
def test_a_cut_reply_says_so(h, server, caplog, stop, words):
    server.script(Reply(text("So far"), stop=stop))
    *_, done = h.stream("s", "Write it all.")
    assert (done.reply, done.stop_reason) == ("So far", stop)
    assert words in done.notice and done.notice in caplog.text


def test_a_reply_that_is_only_thinking_leaves_the_session_valid(h, server):
    server.script(Reply(thinking("Hmm."), stop="max_tokens"), "")
    assert h.ask("s", "One.") == h.ask("s", "Two.") == ""
    assert h.ask("s", "Three.") == "Noted."
    assert h.turns("s")[0].messages[1].blocks[0]["thinking"] == "Hmm."


@pytest.mark.parametrize(
    ("session", "message"), [("s", ""), ("s", " \n"), ("s", None), ("", "Hi"), ("a\nb", "Hi")]
)
def test_bad_input_is_refused_and_stores_nothing(h, server, session, message):
    with pytest.raises(InputError):
        h.ask(session, message)
    assert not h.sessions() and not server.seen


@pytest.mark.parametrize("name", ["会话 1", "a/b", "50% [x]|y", "a> <b", "x#y?z", "..", "é²ª"])
def test_any_session_name_gives_iris_that_resolve(h, name):
    *_, done = h.stream(name, "Hello")
    assert "Hello" in h.lookup(done.iri)
    assert h.sparql(f"SELECT ?n {{ <{done.iri}> mem:number ?n }}") == [{"n": 1}]
    assert [session.name for session in h.sessions()] == [name]


def test_awkward_text_comes_back_exactly(h, server):
    awkward = 'nul\x00 crlf\r\n "q" \\u0041 \\ \u2028 <|endoftext|> } }; DROP ALL; 😀 {{blackboard}}'
    server.script(awkward)
    assert h.ask("s", awkward) == awkward
    assert h.sparql("SELECT ?c { ?t mem:content ?c }") == [{"c": f"User: {awkward}\n\nAssistant: {awkward}"}]
    h.ask("s", "Half a pair: \ud83d")
    assert h.turns("s")[1].said_by("user") == "Half a pair: \ufffd"


def test_a_harness_that_is_closed_says_so(opened):
    (h := opened()).close()
    with pytest.raises(StoreError, match="closed"):
        h.ask("s", "Hello")
    assert opened().sessions() == []


def test_async_harness_has_the_same_methods():
    def public(door):
        return {
            n: list(inspect.signature(m).parameters)
            for n, m in inspect.getmembers(door, callable)
            if n[0] != "_"
        }

    assert public(AsyncHarness) == public(Harness)


def test_async_harness_runs_sessions_at_once_and_can_be_cancelled(opened, server):
    both = threading.Barrier(2, timeout=10)

    async def scenario():
        async with opened(door=AsyncHarness) as h:
            server.respond = lambda body: f"Reply {both.wait()}."
            assert sorted(await asyncio.gather(h.ask("a", "Hi"), h.ask("b", "Hi"))) == [
                "Reply 0.",
                "Reply 1.",
            ]
            server.script(Fault.hang(5), "Back.")
            task = asyncio.create_task(h.ask("a", "Keep this."))
            await asyncio.to_thread(eventually, lambda: len(server.seen) == 3)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert (await h.turns("a"))[-1].status == "failed"
            assert isinstance([event async for event in h.stream("a", "Again.")][-1], Done)
            assert "Keep this." in seen_text(await h.prompt("a", "And?"))

    asyncio.run(scenario())


def test_tools_may_take_turns_of_their_own_but_not_in_their_own_session(h, server):
    def delegate(session: str) -> str:
        """Ask a colleague."""
        return h.ask(session, "Over to you.")

    def answer(body):
        wish = current(body)
        return Reply(tool_use("delegate", session=wish[5:])) if wish.startswith("Call ") else "Done."

    server.respond = answer
    with ThreadPoolExecutor(40) as pool:
        assert set(pool.map(lambda n: h.ask(f"a{n}", f"Call b{n}", tools=[delegate]), range(40))) == {"Done."}
    h.ask("own", "Call own", tools=[delegate])
    assert "is waiting for that tool" in h.lookup("memory:own/block-001")
