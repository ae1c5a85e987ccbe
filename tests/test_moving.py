"""The proxy knows its callers by salted digests, which must outlast a move of the store."""

import pytest

from harness import Harness
from tests.agents import Agent, serving
from tests.support import exchange


def by_backup(h, memory, opened):
    h.backup("kept")
    Harness.restore("kept", memory=memory)
    return opened(memory=memory)


def by_export(file):
    def move(h, memory, opened):
        h.export(file)
        (moved := opened(memory=memory)).import_file(file, everyone=True)
        return moved

    return move


@pytest.mark.parametrize("move", [by_backup, by_export("all.jsonl"), by_export("all.trig")])
def test_a_caller_goes_on_in_the_same_session_and_as_the_same_user(opened, tmp_path, move):
    def say(h, messages):
        with serving(h) as url:
            agent = Agent(url, headers={"x-harness-user": "ana"})
            agent.messages += messages
            assert agent.post().status_code == 200
        return [(session.name, session.owner, session.turns) for session in h.sessions()]

    ((name, owner, _),) = say(h := opened(), exchange("The gate code is 4471.")[:1])
    moved = move(h, {"root": tmp_path / "moved"}, opened)
    assert say(moved, exchange("The gate code is 4471.") + exchange("Which code?")[:1]) == [(name, owner, 2)]
