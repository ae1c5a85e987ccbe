"""Several processes on one folder."""

import asyncio
import os
import re
import signal
import stat
import subprocess
import sys
from collections import Counter
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from mcp import Client, StdioServerParameters

from harness import Harness, NotFoundError, StoreError
from harness.runner.turn import Exchange
from harness.store.databases import folder
from harness.store.databases.embedded import Embedded
from harness.store.peers import Peers
from harness.store.session import Session
from tests.agents import Agent
from tests.kills import kill_at_random, owner_of
from tests.processes import PATIENCE, configure, environment, served
from tests.standin import Fault, request_text
from tests.support import chatter, eventually, exchange, holders, is_worker, minutes_for, seen_text

SECRET = "Zq7xKw9Vb3Lm"

_RUN_LINES = """import sys
from harness import Harness
h = Harness.open("peer.toml")
for line in sys.stdin:
    print(repr(eval(line)), flush=True)"""


class Peer:
    """A process with a harness `h`."""

    def __init__(self, process):
        self.process = process

    def begin(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def end(self):
        line = self.process.stdout.readline()
        assert line, "The peer has died."
        return line.strip()

    def __call__(self, expression):
        self.begin(expression)
        return self.end()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def peer(server, root):
    """Starts one, and returns when it has the store open."""
    configure(server, f'memory.root = "{root}"', "memory.batch.flush_interval_seconds = 0.5")
    Path("config.toml").rename("peer.toml")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:

        def start():
            process = subprocess.Popen([sys.executable, "-c", _RUN_LINES], env=environment(), **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            started = Peer(process)
            assert started("1 + 1") == "2"
            return started

        yield start


@pytest.fixture
def watchful(monkeypatch):
    """This process looks often at what others have left undone."""
    monkeypatch.setattr(Peers, "upkeep_seconds", 0.1)


@contextmanager
def suspended(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_random_kills_lose_and_repeat_nothing(tmp_path, root):
    outcome = kill_at_random(tmp_path, {"root": root}, kills=12, seed=1)
    assert outcome.faults == {}
    assert outcome.turns > 24 and {role for _, role in outcome.kills} == {"owner", "guest"}


def test_a_proxy_two_mcp_servers_and_commands_go_on_when_the_first_is_killed(server):
    configure(server, 'memory.root = "data"')
    command = [sys.executable, "-m", "harness"]

    def cli(*arguments):
        return subprocess.check_output([*command, *arguments], env=environment(), text=True)

    async def call(client, tool, **arguments):
        result = await client.call_tool(f"memory_{tool}", arguments)
        assert not result.is_error, result
        return result.content[0].text

    async def scenario(stack):
        proxy, url = stack.enter_context(served())
        (agent := Agent(url, headers={"x-harness-user": "ana"})).say("The gate code is 4471.")
        turn, ana = (agent.response.headers[f"x-harness-{name}"] for name in ("turn", "owner"))
        mcp = StdioServerParameters(
            command=command[0], args=[*command[1:], "mcp", "--user", ana], env=environment()
        )
        first, second = [await stack.enter_async_context(Client(mcp)) for _ in range(2)]
        note = await call(first, "remember", text="The kiln is in Leeds.")
        cli("ask", "--user", ana, "--session", "desk", "The ferry leaves at nine.")
        assert owner_of(Path("data")) == proxy.pid
        proxy.kill()

        assert "Leeds" in await call(second, "lookup", iri=note)
        assert "4471" in await call(first, "lookup", iri=turn)
        await call(second, "remember", text="The loom is in York.")
        cli("ask", "--user", ana, "--session", "desk", "The tram leaves at ten.")
        for query, answer in {"gate": "4471", "loom": "York", "ferry": "nine", "tram": "ten"}.items():
            assert answer in await call(first, "search", query=query)
        return ana

    async def run():
        async with AsyncExitStack() as stack:
            return await scenario(stack)

    ana = asyncio.run(run())
    with Harness.open() as h:
        assert sorted(session.turns for session in h.sessions(user=ana)) == [1, 2]
        assert {"The kiln is in Leeds.", "The loom is in York."} <= {n.text for n in h.notes(user=ana)}


def test_each_batch_is_worked_once(peer, opened, server, watchful):
    server.respond = lambda request: minutes_for(request) if is_worker(request) else "Noted."
    peers, h = [peer(), peer()], opened(batch={"use_model": True})
    for each in peers:
        each.begin("[h.ask(f's{n % 2}', f'Crate {n}.', user='ana') for n in range(12)], h.flush()")
    for each in peers:
        h.flush()
        each.end()
    h.flush()
    batches = [request_text(seen.body) for seen in server.seen if is_worker(seen.body)]
    assert sum(len(re.findall(r"<turn>\nid: ", batch)) for batch in batches) == 24
    summaries = Counter(turn.summary for name in ("s0", "s1") for turn in h.turns(name, user="ana"))
    assert summaries == {f"Model's summary of block-{n:03}.": 2 for n in range(1, 13)}


def test_an_open_turn_fails_only_when_its_process_dies_and_a_survivor_takes_up_the_rest(
    peer, opened, server, watchful
):
    h, other = opened(batch={"flush_interval_seconds": 0.5}), peer()
    server.respond = Fault.hang(PATIENCE)
    other.begin("h.ask('s', 'Are you there?')")
    assert eventually(lambda: server.seen, PATIENCE)
    h.flush()
    assert [turn.status for turn in h.turns("s")] == ["open"]
    other.kill()
    assert eventually(lambda: not h.turns("s")[0].pending, PATIENCE)
    assert [(turn.status, turn.said_by("user")) for turn in h.turns("s")] == [("failed", "Are you there?")]


def test_a_survivor_works_the_batch_that_a_dead_process_had_begun(peer, opened, server, watchful):
    other = peer()
    server.script(Fault.hang(PATIENCE), minutes_for)
    other(f"h.record('s', {chatter(5)}, use_model=True)")
    assert eventually(lambda: server.seen, PATIENCE)
    h = opened(batch={"use_model": True, "flush_interval_seconds": 0.5})
    other.kill()
    assert eventually(lambda: not h.sessions()[0].pending, PATIENCE)
    assert h.turns("s")[4].summary == "Model's summary of block-005." and len(server.seen) == 2


@pytest.mark.parametrize("step", ["harness.store.erasure.remove_turn", "harness.runner.forgetting.sweep"])
def test_a_survivor_finishes_an_erasure_unasked(peer, opened, root, watchful, step):
    other, h = peer(), opened()
    h.record("s", chatter(2) + exchange(f"Remember that my safe word is {SECRET}."), user="ana")
    other(f"__import__('unittest.mock').mock.patch({step!r}, lambda *_: __import__('os')._exit(9)).start()")
    other.begin("h.forget('memory:s/block-003')")
    assert other.process.wait() == 9
    assert eventually(lambda: h._workspace.graph.setting("erasing") is None, PATIENCE)
    assert not holders(root, SECRET) and len(h.turns("s", user="ana")) == 2


@pytest.mark.parametrize("store", ["embedded", "server"], indirect=True)
def test_what_one_writes_or_erases_the_other_sees_at_once(opened):
    first, second = opened(), opened()

    def shown():
        return seen_text(second.prompt("other", "Where is the kiln?", user="ana"))

    for writer, word in ((first, "Leeds"), (second, "York"), (first, "Hull")):
        assert word not in shown()
        (turn,) = writer.record("s", exchange(f"The kiln is in {word}. Never mention {word}ish."), user="ana")
        assert f"The kiln is in {word}" in shown() and first.search(word, user="ana")
        assert any(f"{word}ish" in note.text for note in second.notes(user="ana", kind="rule"))
    assert first.turns("s", user="ana")[1].parent == 1 and second.turns("s", user="ana")[2].parent == 2
    note = first.remember("I prefer oolong.", user="ana", pin=True)
    assert "oolong" in shown()
    first.forget(note.iri)
    first.forget(turn)
    assert "Hull" not in shown() and "oolong" not in shown() and not second.search("Hull", user="ana")
    first.forget("memory:s")
    first.record("s", exchange("The kiln is in Bath."), user="bob")
    assert "Bath" not in shown() and "Leeds" not in shown()
    with pytest.raises(NotFoundError):
        second.lookup("memory:s/block-001", user="ana")


def test_a_turn_whose_first_write_failed_does_not_land_on_anothers(opened):
    h, other, save = opened(), opened(), Exchange.save
    h.group("s")

    def overtaken(*arguments):
        failing.stop()
        other.record("s", exchange("Theirs."))
        save(*arguments)

    failing = patch.object(Session, "write", side_effect=StoreError("The disk failed."))
    with patch.object(Exchange, "save", overtaken):
        failing.start()
        with pytest.raises(StoreError):
            h.ask("s", "Ours.")
    assert [turn.said_by("user") for turn in h.turns("s")] == ["Theirs."]


def test_a_root_whose_path_is_too_long_for_a_socket(opened, tmp_path):
    memory = {"root": tmp_path.joinpath(*["很长的名字" * 10] * 2)}
    owner, guest = opened(memory=memory), opened(memory=memory)
    guest.ask("s", "One.")
    owner.close()
    opened(memory=memory).ask("s", "Two.")
    assert len(guest.turns("s")) == 2


def test_a_root_whose_path_is_too_long_for_the_index_is_named(opened, tmp_path):
    h = opened(memory={"root": tmp_path.joinpath(*["x" * 200] * 3)})
    h.record("s", exchange("The gate code is 4471."))
    with pytest.raises(StoreError, match="path is too long"):
        h.search("gate", session="s")


def test_other_accounts_can_read_nothing_in_a_root_that_they_can_enter(opened, root):
    def exposed(path):
        if not path.lstat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            return []
        return [path, *(each for child in path.glob("*") for each in exposed(child))]

    root.mkdir()
    before = os.umask(0)
    try:
        root.chmod(0o755)
        owner, guest = opened(), opened()
        guest.record("s", chatter(2), user="ana")
        guest.remember("I prefer tea.", user="ana", pin=True)
        guest.forget("memory:s/block-001")
        guest.flush()
        assert owner.sparql("ASK { ?s ?p ?o }")
    finally:
        os.umask(before)
    assert exposed(root) == [root]


def test_a_suspended_owner_is_named_and_nothing_is_lost(peer, opened, monkeypatch):
    owner = peer()
    monkeypatch.setattr(folder, "PATIENCE", 2)
    h = opened()
    with suspended(owner.process):
        for call in (lambda: h.sparql("ASK {}"), lambda: h.ask("s", "Hello?")):
            with pytest.raises(StoreError, match=r"does not answer. If it is suspended"):
                call()
    monkeypatch.setattr(folder, "PATIENCE", PATIENCE)
    owner.kill()
    assert h.ask("s", "Hello?") == "Noted." and len(h.turns("s")) == 1


@pytest.mark.parametrize("store", ["embedded", "guest", "server"], indirect=True)
def test_a_graph_that_cannot_be_locked_is_not_taken_for_one_in_use(opened, tmp_path):
    (tmp_path / "odd" / "graph" / "LOCK").mkdir(parents=True)
    with pytest.raises(StoreError, match=r"cannot be used.*LOCK"):
        opened(memory={"root": tmp_path / "odd"})


def test_writers_do_not_notice_the_graph_being_reopened(opened, monkeypatch):
    monkeypatch.setattr("harness.store.databases.embedded._FLUSH_AFTER", 30_000)
    monkeypatch.setattr("harness.store.databases.embedded._RENEW_AFTER", 0)
    owner, guest, reopen, times = opened(), opened(), Embedded._reopen, []
    monkeypatch.setattr(Embedded, "_reopen", lambda self: times.append(1) or reopen(self))
    for number in range(20):
        (owner, guest)[number % 2].record("s", exchange(f"Crate {number} came."))
    assert eventually(lambda: times)
    assert (
        guest.sparql("SELECT (COUNT(*) AS ?n) { ?t a mem:Turn }") == [{"n": 20}]
        and len(owner.turns("s")) == 20
    )


def test_a_store_of_a_newer_format_is_refused(opened):
    with opened() as h:
        h._workspace.graph.configure(format="2")
    for _ in range(2):  # a refusal leaves nothing locked
        with pytest.raises(StoreError, match=r"has format 2, and this harness reads format 1. Upgrade"):
            opened()
