"""A session is a tree of turns, of which one branch is current."""

from datetime import UTC, datetime

import pytest

from harness.config.schema import Memory
from harness.messages import Message, text_block
from harness.proxy.caller import Caller
from harness.records import Turn
from harness.store.opening import open_graph
from tests.support import exchange

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def test_only_the_current_branch_is_in_view_and_a_restart_follows_the_newest_turn(tmp_path):
    graph = open_graph(Memory(root=tmp_path))
    session = graph.enter("s", None, create=True)
    for number, parent in enumerate([None, 1, 2, 1, 4, 3], 1):
        session.write(
            turns=[Turn("s", number, (Message("user", (text_block("Hi"),), NOW),), NOW, parent=parent)]
        )
    assert session.hidden == {4, 5}
    session.follow(4)
    assert session.hidden == {2, 3, 5, 6}
    graph.close()
    graph = open_graph(Memory(root=tmp_path))
    session = graph.enter("s", None, create=False)
    assert (session.hidden, session.turn(4).parent) == ({4, 5}, 1)
    graph.close()


def test_a_rule_stands_on_a_branch_that_never_withdrew_it(h):
    h.record("s", exchange("Always answer in French.") + exchange("Stop answering in French."))
    assert not h.blackboard("s")
    h._workspace.graph.enter("s", None, create=False).follow(1)
    assert [note.text for note in h.blackboard("s")] == ["Always answer in French."]


def test_a_key_in_the_query_or_in_a_gateways_own_header_keeps_callers_apart():
    names = ("?key", "ocp-apim-subscription-key", "x-auth-token")
    callers = {Caller.of({name: name + key}, "salt", has_tools=False) for name in names for key in "ab"}
    assert len(callers) == 6


@pytest.mark.parametrize("size", [1, 2, 3, 4, 26, 27, 28, 101])
def test_the_last_turn_is_found_in_short_sessions_and_in_long_ones(opened, monkeypatch, size):
    monkeypatch.setattr("harness.store.outline._LONG", 3)
    with opened() as h:
        h.record("long", exchange("Hi") * size)
        h.record("short", exchange("Hi"))
    assert [session.turns for session in opened().sessions()] == [size, 1]
