"""A session is a tree of turns, of which one branch is current."""

from datetime import UTC, datetime

from harness.messages import Message, text_block
from harness.records import Turn
from harness.store.graph import Graph

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def test_only_the_current_branch_is_in_view_and_a_restart_follows_the_newest_turn(tmp_path):
    graph = Graph(tmp_path)
    session = graph.enter("s", None, create=True)
    for number, parent in enumerate([None, 1, 2, 1, 4, 3], 1):
        session.write(
            turns=[Turn("s", number, (Message("user", (text_block("Hi"),), NOW),), NOW, parent=parent)]
        )
    assert session.hidden == {4, 5}
    session.follow(4)
    assert session.hidden == {2, 3, 5, 6}
    graph.close()
    graph = Graph(tmp_path)
    session = graph.enter("s", None, create=False)
    assert (session.hidden, session.turn(4).parent) == ({4, 5}, 1)
    graph.close()
