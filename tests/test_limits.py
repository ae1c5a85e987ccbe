"""Input past a limit, or of the wrong type, is refused in one line, and nothing of it is stored."""

import gzip
import json
from datetime import datetime
from pathlib import Path

import pytest

from benchmarks.hard_text import HARD_TEXT
from harness import InputError
from harness.cli.common import print_json
from harness.plain_json import MAX_DEPTH
from harness.text.terms import fingerprint
from tests.agents import CHAT_MODEL, MODEL, Agent, serving
from tests.fuzzing import nested, strict
from tests.standin import Reply, request_text, tool_use
from tests.support import chatter, exchange, prose

TOO_DEEP = "nested more than 128 levels"


def deep(levels):
    value = 1
    for _ in range(levels):
        value = {"a": value}
    return value


def call_with(arguments):
    return [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Done."}]},
    ]


def document(**source):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Hi"} | source}


@pytest.mark.parametrize("name", ["all.jsonl", "all.nq"])
def test_the_deepest_block_is_stored_sent_exported_and_imported(h, name):
    h.record("s", call_with(deep(MAX_DEPTH - 1)))
    assert h.ask("s", "And now?") == "Noted."
    h.export(name)
    h.import_file(name, "copy")
    assert h.turns("copy")[0].messages[1].blocks[0]["input"] == deep(MAX_DEPTH - 1)


@pytest.mark.parametrize("levels", [MAX_DEPTH, 5000])
def test_a_deeper_one_is_refused(h, levels):
    Path("chat.json").write_text(json.dumps(call_with("?")).replace('"?"', nested(levels)))
    for attempt in (
        lambda: h.record("s", call_with(deep(levels))),
        lambda: h.import_file("chat.json"),
        lambda: h.ask("s", "Read it.", attachments=[document(more=deep(levels))]),
    ):
        with pytest.raises(InputError, match=TOO_DEEP):
            attempt()
    assert h.sessions() == []


def test_depth_where_no_json_belongs(h):
    with pytest.raises(InputError, match=TOO_DEEP):
        h.record("s", [{"role": "user", "content": "Hi", "at": deep(50_000)}])


@pytest.mark.parametrize("levels", [MAX_DEPTH + 5, 500, 5000])
def test_the_proxy_stores_no_deeper_block_and_says_so(opened, server, levels):
    h = opened(proxy={"max_message_tokens": 200})
    with serving(h) as url:
        response = Agent(url).post(json.dumps({"messages": call_with("?")}).replace('"?"', nested(levels)))
    assert response.status_code == 400 and TOO_DEEP in response.text
    assert not server.seen and not any(session.turns for session in h.sessions())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonld", nested(5000).replace('"a"', '"urn:a"')),
        ("a.nq", "<urn:a> <urn:a> " + "<<( <urn:a> <urn:a> " * 200_000 + '"1"' + " )>>" * 200_000 + ".\n"),
    ],
    ids=["objects", "triple terms"],
)
def test_rdf_that_overflows_its_parser(h, name, text):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=r"nested too deeply|has no"):  # it depends on the size of the stack
        h.import_file(name)


def test_a_value_too_large_to_hold_is_not_read_to_its_end(h, monkeypatch):
    monkeypatch.setattr("harness.transcripts.files.MAX_VALUE", 1000)
    Path("chat.json.gz").write_bytes(gzip.compress(b" " * 5000 + b'{"content": "' + b"a" * 5000))
    with pytest.raises(InputError, match="line 1: a value is over 1,000 characters"):
        h.import_file("chat.json.gz")


def test_too_many_blocks_or_attachments(h, monkeypatch):
    with pytest.raises(InputError, match="10,001 blocks, and the limit is 10,000"):
        h.record("s", exchange(["a"] * 10_001))
    with pytest.raises(InputError, match="at most 1,000 attachments"):
        h.ask("s", "Read these.", attachments=[b"a"] * 1001)
    monkeypatch.setattr("harness.media.MAX_ATTACHED", 10**6)
    with pytest.raises(InputError, match="1 MB in all"):
        h.ask("s", "Read these.", attachments=[b"a" * 600_000] * 2)
    assert h.sessions() == []


def test_a_message_that_its_attachments_take_past_the_limit_can_be_imported_again(h, monkeypatch):
    monkeypatch.setattr("harness.messages.MAX_MESSAGE", 1000)
    h.ask("s", "Read these.", attachments=[prose(n, 100).encode() for n in range(3)])
    h.export("all.jsonl")
    h.import_file("all.jsonl", "copy")
    assert h.lookup("memory:copy/block-001") == h.lookup("memory:s/block-001")


@pytest.mark.parametrize(
    "attempt",
    [
        lambda h: h.lookup(["memory:s"]),
        lambda h: h.forget(None),
        lambda h: h.ask(["s"], "Hi"),
        lambda h: h.prompt("s", "Hi", at=datetime.min),
        lambda h: h.digest(user=None),
        lambda h: h.digest(5, user="ana"),
        lambda h: h.export(None),
        lambda h: h.dataset(session=5),
        lambda h: h.import_file(None),
        lambda h: h.import_file("chat.json", progress=5),
        lambda h: h.amend({}),
        lambda h: h.search("tea", session=5),
        lambda h: h.search("tea", user="ana", limit=None),
        lambda h: h.search("tea", user="ana", limit=1.5),
        lambda h: h.remember("Likes tea", user="ana", tags=5),
        lambda h: h.remember("Likes tea", user="ana", tags=["a" * 201]),
        lambda h: h.remember("Likes tea", user="ana", tags=map(str, range(1001))),
        lambda h: h.import_file("chat.json", user=5),
        lambda h: h.ask("s", "Read it.", attachments=[document(data=5)]),
        lambda h: h.ask("s", "Read it.", attachments=[document(type="content", content=[{}])]),
    ],
)
def test_an_argument_that_cannot_be_used(h, attempt):
    Path("chat.json").write_text(json.dumps(exchange("Hi")))
    with pytest.raises(InputError):
        attempt(h)
    assert h.sessions() == [] and h.notes(user="ana") == []


def test_numbers_that_json_lacks_are_printed_as_strings(h, capsys):
    print_json(h.sparql("SELECT (0e0/0e0 AS ?a) (-1e0/0e0 AS ?b) (1.5 AS ?c) {}"))
    assert strict(capsys.readouterr().out) == [{"a": "NaN", "b": "-Infinity", "c": 1.5}]


def many_lookups(server):
    server.script(Reply(*(tool_use("memory_lookup", iri=f"block-{n:03d}") for n in range(1, 41))), "Read.")


def some_were_answered(server):
    sent = request_text(server.seen[-1].body)
    return not server.refused and prose("q0.0", 14)[:30] in sent and "Make fewer at once." in sent


@pytest.mark.parametrize("provider", [{}, {"protocol": "openai", "default_model": CHAT_MODEL}])
def test_more_lookups_at_once_than_the_budget_has_room_for(opened, server, provider):
    h = opened(budget={"max_input_tokens": 2000}, provider=provider)
    h.record("s", chatter(40))
    many_lookups(server)
    assert h.ask("s", "Read it all.") == "Read."
    assert some_were_answered(server) and server.seen[-1].tokens <= 2000


@pytest.mark.parametrize("model", [MODEL, CHAT_MODEL])
def test_and_through_the_proxy(opened, server, model):
    with serving(opened(proxy={"max_message_tokens": 2500})) as url:
        agent = Agent(url, model)
        agent.messages += chatter(40, words=80)
        many_lookups(server)
        assert agent.say("Read it all.") == "Read."
        assert some_were_answered(server)
        assert agent.say("Thanks.") == "Noted." and not server.refused


def test_hard_text_is_stored_whole_and_sent_within_the_budget(opened, server):
    h = opened(budget={"max_input_tokens": 2000})
    for name, make in HARD_TEXT.items():
        h.ask(name, text := make(20_000))
        assert h.turns(name)[0].said_by("user") == text and len(text) == 20_000
    assert not server.refused and max(seen.tokens for seen in server.seen) <= 2000


def test_accents_are_composed_in_a_long_text_as_in_a_short_one():
    assert fingerprint("Cafe\u0301 " * 500) == fingerprint("Café") * 500
