"""Credentials are never stored, and what is erased leaves the disk."""

import subprocess
import sys
import threading

import pytest

from harness import InputError, NotFoundError
from tests import support
from tests.standin import Reply, request_text, tool_use
from tests.support import chatter, eventually, exchange, is_worker, minutes_for, seen_text

SECRET = "Zq7xKw9Vb3Lm"  # so unlike other text that no compression hides it
API_KEY = "sk-ant-api03-" + "Xk29fLq8Zr" * 4


@pytest.fixture
def holders(tmp_path):
    """The stored files that have a text in them."""
    return lambda text: support.holders(tmp_path / "store", text)


def test_a_key_reaches_the_model_but_no_file_log_or_background_call(opened, server, holders, caplog):
    caplog.set_level("DEBUG")
    h = opened(batch={"use_model": True}, memory={"privacy": {"patterns": [r"EMP-(\d{6})"]}})
    server.respond = lambda body: minutes_for(body) if is_worker(body) else f"I will use {API_KEY}."
    h.ask(
        "s",
        f"Remember that the key is {API_KEY}, badge EMP-771204. The token expires in 24 hours.",
        user="ana",
    )
    h.record(
        "s",
        exchange("Go.", [{"type": "tool_use", "id": "a", "name": "curl", "input": {"key": API_KEY}}]),
        user="ana",
    )
    h.remember(f"Deploy with {API_KEY}", user="ana", pin=True)
    h.flush()
    asked, summarised = (request_text(seen.body) for seen in server.seen)
    assert API_KEY in asked and API_KEY not in summarised + caplog.text
    assert "[masked], badge EMP-[masked]. The token expires in 24 hours." in h.lookup("memory:s/block-001")
    assert holders("expires in 24") and not holders(API_KEY[13:]) + holders("EMP-771204")


def tell(h):
    h.record(
        "s",
        chatter(3) + exchange(f"Remember that my safe word is {SECRET}.", f"Got it: {SECRET}."),
        user="ana",
    )
    h.record("s", exchange("I live in Oslo.") + chatter(80), user="ana")
    h.ask("s", "thanks", user="ana")
    h.ask("other", "thanks", user="ana")
    h.amend(h.notes(user="ana", kind="rule")[0].iri, pin=True)
    h.record("bobs", exchange("The gate code is 4471."), user="bob")
    h.flush()
    assert h.sparql(f'ASK {{ ?s ?p ?o FILTER(CONTAINS(STR(?o), "{SECRET}")) }}') == [{"result": True}]


def assert_gone(h, holders):
    assert not holders(SECRET)
    assert h.sparql(f'ASK {{ ?s ?p ?o FILTER(CONTAINS(STR(?o), "{SECRET}")) }}') == [{"result": False}]
    assert not h.search(SECRET, user="ana")
    assert SECRET not in seen_text(h.prompt("s", "What is my safe word, from turn 4?", user="ana"))
    assert "4471" in h.search("gate", user="bob")[0].text


@pytest.mark.parametrize("target", ["memory:s/block-004", "memory:s", "memory:~ana"])
def test_erasure_follows_all_that_was_derived_and_reaches_the_disk(opened, holders, target):
    with opened() as h:
        tell(h)
        planned = h.forget(target, user="ana", dry_run=True)
        assert "memory:s/block-004" in planned.turns and any(SECRET in note.text for note in planned.notes)
        assert {"USER.md"} < set(holders(SECRET))
        assert h.forget(target, user="ana") == planned
        assert_gone(h, holders)
        with pytest.raises(NotFoundError):
            h.lookup("memory:s/block-004")
        assert h.ask("s", "Still there?", user="ana") == "Noted."
    assert_gone(opened(), holders)


def test_the_rest_stays_and_numbers_are_not_reused(h):
    h.record("s", exchange("I work at Acme.") + exchange("I work at Bolt."), user="ana")
    h.flush()
    h.forget("memory:s/block-002")
    assert h.profile(user="ana")["facts"] == {"works at": "Acme"}
    assert h.record("s", exchange("Hello"), user="ana") == ["memory:s/block-003"]
    assert [turn.number for turn in h.turns("s", user="ana")] == [1, 3]
    assert h.sparql("SELECT ?name { ?e a mem:Entity; rdfs:label ?name FILTER(?name = 'Bolt') }") == []


def test_a_note_that_another_turn_also_states_stays_on_the_strength_of_that_one(h):
    h.record("s", exchange("I live in Oslo.") * 2, user="ana")
    h.flush()
    h.forget("memory:s/block-001")
    h.flush()
    assert [note.sources for note in h.notes(user="ana")] == [("memory:s/block-002",)]


def test_a_note_alone_and_only_by_its_owner(h, holders):
    note = h.remember(f"The safe word is {SECRET}.", user="ana", pin=True)
    with pytest.raises(NotFoundError):
        h.forget(note.iri, user="bob")
    with pytest.raises(InputError, match="Only a turn"):
        h.forget("memory:s/blocks-001-010")
    h.forget(note.iri, user="ana")
    assert not h.notes(user="ana") and not holders(SECRET)


@pytest.mark.parametrize("running", [True, False], ids=["while its batch runs", "after it"])
def test_what_a_model_wrote_of_a_turn_in_its_neighbours_minutes_goes_too(opened, server, holders, running):
    release = threading.Event()

    def leaky(body):
        release.wait(20)
        told = SECRET if SECRET in request_text(body) else "nothing"
        return minutes_for(
            body, summary=f"Spoke of {told}.", points=[{"kind": "fact", "text": f"It is {told}."}]
        )

    server.respond = leaky
    with opened(batch={"use_model": True}) as h:
        h.record(
            "s", chatter(2) + exchange(f"The safe word: {SECRET}") + chatter(2), user="ana", use_model=True
        )
        assert eventually(lambda: server.seen)
        if not running:
            release.set()
            h.flush()
        h.forget("memory:s/block-003")
        release.set()
        h.flush()
    assert all(turn.summary for turn in opened().turns("s", user="ana")) and not holders(SECRET)


@pytest.mark.parametrize(
    "step",
    [
        "harness.store.erasure.remove_prompts",
        "harness.store.erasure.remove_turn",
        "harness.store.index.file.ShelfFile.blank",
        "harness.store.index.file.ShelfFile.scrub",
        "harness.store.databases.embedded.Embedded._reopen",
    ],
)
def test_an_erasure_that_is_killed_half_way_is_finished_at_the_next_start(opened, holders, tmp_path, step):
    with opened() as h:
        tell(h)
    script = f"""
import os, unittest.mock
from harness import Harness
h = Harness.open(memory={{"root": r"{tmp_path / "store"}"}}, models={{"embedding": "none"}})
with unittest.mock.patch("{step}", lambda *args: os.kill(os.getpid(), 9)):
    h.forget("memory:s/block-004")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    h = opened()
    assert_gone(h, holders)
    assert len(h.turns("s", user="ana")) == 85


def test_erasure_spares_the_users_own_lines_and_revives_no_withdrawn_rule(h, tmp_path):
    h.remember("Atlas runs on Postgres.", user="ana", pin=True)
    for session in "ab":
        h.record(session, exchange("Atlas runs on Postgres. From now on, answer in French."), user="ana")
    h.record("a", exchange("Stop answering in French."), user="ana")
    h.flush()
    h.forget("memory:b")
    h.flush()
    assert h.profile(user="ana")["rules"] == []
    h.forget("memory:a/block-002")
    assert h.profile(user="ana")["rules"] == ["From now on, answer in French."]
    h.forget("memory:a")
    assert (tmp_path / "store/users/ana/MEMORY.md").read_text() == "- Atlas runs on Postgres.\n"


def test_an_erased_group_is_still_a_group(h):
    h.remember("I have diabetes.", user="ana", pin=True)
    h.group("team", user="ana")
    h.forget("memory:team")
    assert "diabetes" not in seen_text(h.prompt("team", "Hi", user="ana"))


def test_a_pinned_file_holds_up_no_erasure_and_gives_away_no_key(h, holders, tmp_path):
    h.remember("Hello there.", user="ana", pin=True)
    file, body = (
        tmp_path / "store/users/ana/MEMORY.md",
        "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7",
    )
    file.write_text("-----BEGIN " + f"PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----")
    h.record("s", exchange(f"Remember that my word is {SECRET}."), user="ana")
    h.flush()
    assert holders(body) == ["MEMORY.md"]
    file.write_bytes("项目".encode("gbk"))
    h.forget("memory:s")
    assert not holders(SECRET)


def test_a_session_that_is_erased_during_its_own_turn_stays_erased(h, server):
    def erase_then_search(body):
        h.forget("memory:s")
        return Reply(tool_use("memory_search", query="word"))

    h.record("s", chatter(3), user="ana")
    server.script(erase_then_search)
    assert h.ask("s", f"My word is {SECRET}.", user="ana") == "Noted." and h.sessions() == []
