"""A graph server, and replicas that share it. Each replica has a folder of its own."""

import shutil

import pytest

from harness import StoreError
from harness.store.peers import replicas
from tests.backends import Oxigraph
from tests.processes import PATIENCE
from tests.replicas import converse
from tests.support import chatter, eventually, exchange, holders, seen_text
from tests.test_export import busy_store, state

SECRET = "Zq7xKw9Vb3Lm"
AWKWARD = [
    "a\0b",
    "a\r\nb\rc",
    r"\u0022 \U00000022 \\u0041 \u",
    '""" \'\'\' \\" \\',
    "} } ; DROP ALL # \x1b\u2028",
]


@pytest.fixture
def replica(opened, oxigraph, redis, tmp_path, monkeypatch):
    """Opens the one of this name."""
    monkeypatch.setattr(replicas.Replicas, "upkeep_seconds", 0.1)
    shared = {"l0_graph_endpoint": oxigraph.url, "redis_url": redis.url}
    return lambda name, **memory: opened(memory={"root": tmp_path / name} | shared | memory)


def shown(h):
    return seen_text(h.prompt("new", "Hello.", user="ana"))


def test_sessions_keep_their_order_and_recall_on_any_replica_though_one_is_killed(oxigraph, redis):
    shared = {"l0_graph_endpoint": oxigraph.url, "redis_url": redis.url}
    outcome = converse(shared, ["a", "b", "c"], sessions=4, users=2)
    assert outcome.stored == outcome.histories
    assert list(outcome.recalled.values()) == [True] * 4 and not outcome.leaks


def test_a_writer_that_has_lost_its_lease_cannot_land_on_anothers_turn(opened, oxigraph, tmp_path):
    """Two folders without a Redis do not see each other's leases."""
    slow, quick = (
        opened(memory={"root": tmp_path / name, "l0_graph_endpoint": oxigraph.url}) for name in "ab"
    )
    slow.group("s")
    with slow._workspace.lock:
        assert slow.turns("s") == []
        quick.record("s", exchange("Theirs."))
        with pytest.raises(StoreError, match="at the same moment"):
            slow.record("s", exchange("Ours."))
    assert [turn.said_by("user") for turn in slow.turns("s")] == ["Theirs."]


def test_a_damaged_record_of_the_working_copies_is_named(replica, tmp_path):
    h, home = replica("a"), tmp_path / "a" / "users" / "ana"
    h.remember("The staging host is kiln-2.", user="ana", pin=True)
    (home / ".synced.json").write_bytes(b"")
    with pytest.raises(StoreError, match=r"synced\.json is damaged\. Move the folder"):
        shown(h)
    shutil.rmtree(home)
    assert "kiln-2" in shown(h)


def test_pinned_notes_and_edits_by_hand_travel(replica, tmp_path):
    a, b = replica("a"), replica("b")
    ours, theirs = (tmp_path / name / "users" / "ana" / "MEMORY.md" for name in "ab")
    a.remember("The build server is called Hopper.", user="ana", pin=True)
    assert "Hopper" in shown(b)
    ours.write_text("- The printer is called Lovelace.\n")
    theirs.write_text(theirs.read_text() + "- The router is called Noether.\n")
    for h in (a, b, a):
        h.ask("s", "Thanks.", user="ana")
    assert ours.read_text() == theirs.read_text()
    for h in (a, b):
        assert "Lovelace" in shown(h) and "Noether" in shown(h) and "Hopper" not in shown(h)
        assert len(h.notes(user="ana", tier="pinned")) == 2


def test_a_new_server_does_not_empty_the_pinned_files(opened, oxigraph, tmp_path):
    with opened(memory={"root": tmp_path / "a", "l0_graph_endpoint": oxigraph.url}) as h:
        h.remember("The build server is called Hopper.", user="ana", pin=True)
    with (
        Oxigraph(tmp_path / "new") as new,
        opened(memory={"root": tmp_path / "a", "l0_graph_endpoint": new.url}) as h,
    ):
        assert "Hopper" in shown(h)


@pytest.mark.parametrize("target", ["memory:s/block-001", "memory:~ana"])
def test_an_erasure_leaves_every_replicas_folder(replica, tmp_path, target):
    eraser, running, stopped, unindexed = map(replica, names := "abcd")
    eraser.record("s", exchange(f"Remember that my safe word is {SECRET}.") + chatter(2), user="ana")
    eraser.amend(eraser.notes(user="ana", kind="rule")[0].iri, pin=True)
    for h in (running, stopped, unindexed):
        h.ask("other", "What is my safe word?", user="ana")
        h.flush()
    for h in (stopped, unindexed):
        h.close()
    shutil.rmtree(tmp_path / "d" / "sessions")
    shutil.copy(
        *(tmp_path / "d" / "users" / "ana" / name for name in ("USER.md", "USER.new"))
    )  # as by a crash
    assert all("USER.md" in holders(tmp_path / name, SECRET) for name in names)

    eraser.forget(target)
    assert not holders(tmp_path / "a", SECRET) and SECRET not in shown(running)
    replica("c"), replica("d")
    assert eventually(lambda: not any(holders(tmp_path / name, SECRET) for name in names), PATIENCE)


def test_export_and_import_move_a_store_to_a_server(opened, server, oxigraph, tmp_path):
    embedded = busy_store(opened, server)
    embedded.export("all.jsonl")
    memory = {"root": tmp_path / "moved", "l0_graph_endpoint": oxigraph.url}
    with opened(context={"max_history_summaries": 4}, memory=memory) as moved:
        moved.import_file("all.jsonl", everyone=True)
        assert state(moved) == state(embedded)


@pytest.mark.parametrize("store", ["guest", "server"], indirect=True)
def test_awkward_text_comes_back_as_it_was(opened):
    texts, name = [f"See {text} there." for text in AWKWARD], 'a "b" \\u0041 <c>'
    with opened() as h:
        h.record(name, [message for text in texts for message in exchange(text, text)], user=name)
        h.flush()
    h = opened()
    assert [turn.said_by("user") for turn in h.turns(name, user=name)] == texts
    rows = h.sparql("SELECT ?c { ?t mem:content ?c; mem:number ?n } ORDER BY ?n", user=name)
    assert [row["c"] for row in rows] == [f"User: {text}\n\nAssistant: {text}" for text in texts]
