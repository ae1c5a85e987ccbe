"""The model's memory tools."""

import re

import pytest

from tests.standin import Reply, request_text, text, tool_use
from tests.support import chatter, exchange, prose, results


def called(h, server, name, session="s", user=None, **arguments):
    """The result that the model gets for one call."""
    server.script(Reply(tool_use(name, **arguments)))
    h.ask(session, "Look, please.", user=user)
    return results(server.seen[-1].body)[-1]


@pytest.mark.parametrize("iri", ["block-001", "block-1", "[block-001]", "memory:s/block-001"])
def test_a_lookup_returns_the_turn_and_is_not_stored_again(h, server, iri):
    h.record("s", exchange("The gate code is 4471.") + chatter(20))
    assert "User: The gate code is 4471." in called(h, server, "memory_lookup", iri=iri)["content"]
    turn = h.turns("s")[-1]
    assert turn.looked_up == ("memory:s/block-001",) and "4471" not in turn.content
    assert not results(h.prompt("s", "Next.").request)


def test_a_search_returns_passages_with_their_iris(h, server):
    h.record("s", exchange("上周把nginx网关迁到了新机房") + chatter(20))
    assert "block-001 user: 上周把nginx" in called(h, server, "memory_search", query="网关")["content"]
    assert "Nothing matches" in called(h, server, "memory_search", query="zeppelin")["content"]


@pytest.mark.parametrize(
    ("name", "arguments", "hint"),
    [
        ("memory_lookup", {"iri": "block-099"}, "block-001 to block-004"),
        ("memory_lookup", {"iri": "the second one"}, "looks like block-003"),
        ("memory_lookup", {"iri": "block-001", "page": 7}, "pages 1 to 1"),
        ("memory_lookup", {"iri": "block-001", "page": [1]}, "pages 1 to 1"),
        ("memory_lookup", {"turn": 1}, "memory_lookup(iri="),
        ("bash", {"command": "ls"}, "memory_search(query="),
    ],
)
def test_a_wrong_call_gets_a_helpful_error(h, server, name, arguments, hint):
    h.record("s", chatter(3))
    result = called(h, server, name, **arguments)
    assert result["is_error"] and hint in result["content"]


def test_an_oversized_turn_comes_in_pages_to_its_last_line(opened, server):
    h = opened(budget={"max_input_tokens": 2500})
    lines = [f"Line {n}: {prose(n, 14)}" for n in range(300)]
    h.record("s", exchange("The log, please.", "\n".join(lines)) + chatter(12))
    first = called(h, server, "memory_lookup", iri="block-001")["content"]
    last = int(re.search(r"Page 1 of (\d+)", first)[1])
    rest = [
        called(h, server, "memory_lookup", iri="block-001", page=n)["content"] for n in range(2, last + 1)
    ]
    assert all(line in "".join([first, *rest]) for line in lines) and "the last" in rest[-1]
    assert max(seen.tokens for seen in server.seen) <= 2500


def test_a_tool_result_has_an_iri_of_its_own(h):
    call = {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "src/app.py"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "import os"}]}
    (turn,) = h.record("s", exchange("Read it.", [call]) + exchange([result], "It imports os."))
    (row,) = h.sparql(f"SELECT ?r {{ ?r mem:turn <{turn}> }}")
    assert h.lookup(row["r"]) == "import os"


def test_the_rounds_are_bounded(opened, server):
    h = opened(context={"max_lookup_rounds": 2})
    server.respond = lambda body: Reply(tool_use("memory_search", query="more"))
    *_, done = h.stream("s", "Look, please.")
    assert [seen.body.get("tool_choice") for seen in server.seen] == [None, None, {"type": "none"}]
    assert "max_lookup_rounds" in done.notice
    server.script("Fine.")
    assert h.ask("s", "Just answer.") == "Fine."


@pytest.mark.parametrize("stop", ["max_tokens", "schema_enforcement_failed"])
def test_the_tools_of_a_broken_reply_are_not_run(h, server, stop):
    server.script(Reply(tool_use("memory_search", query="x"), stop=stop))
    *_, done = h.stream("s", "Look, please.")
    assert len(server.seen) == 1 and done.notice


@pytest.mark.parametrize("budget", [2000, 12000], ids=["with cuts", "without"])
def test_signed_thinking_survives_lookups_a_blackboard_change_and_folds(opened, server, budget):
    server.thinks, server.ratio = True, 1.6
    h = opened(budget={"max_input_tokens": budget}, batch={"window_size": 1}, context={"recent_turns": 3})
    h.record("s", chatter(5, words=150))

    def look_again(body):
        h.record("s", exchange(f"From now on always mention crate {len(server.seen)} in reports."))
        h.flush()
        return Reply(text("One more."), tool_use("memory_lookup", iri="block-002"))

    for n in range(8):
        server.script(Reply(tool_use("memory_lookup", iri="block-001")), look_again, prose(n, 100))
        h.ask("s", "What happened to the kiln and the ledger?")
    assert not server.refused and max(seen.tokens for seen in server.seen) <= budget
    replayed = ["thinking" in str(seen.body["messages"][-2]) for seen in server.seen[1::3]]
    assert all(replayed) if budget == 12000 else not all(replayed)
    assert "What happened to the kiln" in request_text(server.seen[-1].body)
