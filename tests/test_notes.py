"""Memory that outlasts the session."""

import json
import threading
from datetime import UTC, date, datetime, timedelta

import pytest

from harness import BudgetError, InputError, StoreError
from tests.standin import Reply, tool_use
from tests.support import chatter, current, eventually, exchange, minutes_for, results, seen_text
from tests.test_tools import called

NOW = datetime.now(UTC).replace(microsecond=0)


def ago(**span):
    return NOW - timedelta(**span)


def system(prompt):
    return "\n".join(block["text"] for block in prompt.request["system"])


def say(h, session, text, at, user="ana"):
    h.record(session, exchange(text, at=at), user=user)
    h.flush()


def tiers(h, user="ana", **filters):
    return {note.text: note.tier for note in h.notes(user=user, **filters)}


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "store" / "users" / "ana").mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    ("decision", "rule", "question"),
    [
        (
            "Let's use /api/v7 as the API prefix.",
            "From now on, answer in haiku.",
            "Which prefix do routes get?",
        ),
        ("API前缀就定为/api/v7吧。", "以后都用俳句回答。", "接口前缀是什么？"),
    ],
)
def test_yesterdays_decision_and_rule_reach_that_users_new_session_and_no_other(
    h, server, decision, rule, question
):
    h.record("monday", exchange(decision, at=ago(days=1)) + exchange(rule, at=ago(days=1)), user="ana")
    h.flush()
    prompt = h.prompt("tuesday", question, user="ana")
    assert "/api/v7" in seen_text(prompt) and rule in system(prompt)
    h.group("team", user="ana")
    note = h.notes(user="ana")[0].iri
    for session, user in (("bobs", "bob"), ("nobodys", None), ("team", "ana")):
        found = called(h, server, "memory_search", session, user, query=decision + rule)["content"]
        text = found + seen_text(h.prompt(session, question, user=user))
        assert "/api/v7" not in text and rule not in text
        for iri in (note, "memory:monday/block-001"):
            assert called(h, server, "memory_lookup", session, user, iri=iri)["is_error"]
    assert not h.search(decision, user="bob", kind="decision")
    assert "/api/v7" not in str(h.sparql("SELECT * { ?s ?p ?o }", user="bob"))
    assert h.sparql("SELECT ?n { ?n mem:kind 'rule' }", user="ana")


def test_a_group_writes_no_personal_memory_and_a_personal_session_cannot_become_one(h):
    h.group("team", user="ana")
    say(h, "team", "From now on, answer in haiku. The gate code is 4471.", NOW)
    assert "haiku" in system(h.prompt("team", "Hi", user="ana"))
    assert not h.notes(user="ana") and "4471" not in seen_text(h.prompt("own", "The gate code?", user="ana"))
    say(h, "own", "Hello", NOW)
    with pytest.raises(InputError, match="cannot become a group"):
        h.group("own", user="ana")


@pytest.mark.parametrize(
    "wish",
    [
        "Remember that our standup is at 9:15.",
        "From now on, use metric units.",
        "From now on, always answer in French.",
        "I want you to use tabs from now on.",
        "Never again suggest Perl.",
        "记住：周五不发布。",
        "以后都用中文回答。",
        "重要：所有金额以分为单位。",
        "别再用表格了。",
    ],
)
def test_a_wish_holds_by_the_next_turn_in_any_session_without_the_worker(h, wish):
    h.ask("one", wish, user="ana")
    assert wish.split("：")[-1] in system(h.prompt("two", "Hi", user="ana"))


def test_the_support_case(opened):
    h = opened()
    topics = [
        "my cat",
        "football",
        "a new film",
        "gardening",
        "my holiday",
        "the guitar",
        "coffee",
        "running",
    ]
    openers = ["I was thinking about {}.", "Do you know much about {}?", "My friend loves {}."]
    small_talk = [
        m for n in range(200) for m in exchange(openers[n % 3].format(topics[n % 8]), "Tell me more!")
    ]
    talk = [
        "My order number is 123456.",
        "Lovely weather we have, so sunny.",
        "We agreed on a shipping refund of 12 yuan.",
    ]
    h.record("case", [m for text in talk for m in exchange(text)] + small_talk, user="ana")
    h.flush()
    prompt = h.prompt("case", "What was my order number, and how much is the shipping refund?", user="ana")
    assert "123456" in seen_text(prompt) and "12 yuan" in seen_text(prompt) and prompt.tokens < 3000
    assert "so sunny" not in seen_text(prompt) and "so sunny" in h.search("weather", user="ana")[0].text


def test_hand_edits_are_read_back_and_never_overwritten(h, home):
    written = "\ufeff# 项目\r\n\r\n* Atlas runs on Node.\r\nDeploys happen on Tuesdays".encode()
    (home / "MEMORY.md").write_bytes(written)
    assert "Deploys happen on Tuesdays" in system(h.prompt("s", "Hi", user="ana"))
    note = h.remember("The staging host is kiln-2.", user="ana", pin=True)
    h.remember("I prefer short answers.", user="ana", pin=True)
    assert (home / "MEMORY.md").read_bytes() == written + b"\r\n- The staging host is kiln-2.\r\n"
    assert (home / "USER.md").read_text() == "- I prefer short answers.\n"
    assert list(tiers(h).values()) == ["pinned"] * 4
    h.amend(note.iri, text="The staging host is kiln-3.")
    assert (home / "MEMORY.md").read_bytes() == written + b"\r\n- The staging host is kiln-3.\r\n"
    (home / "MEMORY.md").write_text("Deploys happen on Tuesdays")
    assert tiers(h)["Atlas runs on Node."] == "archive" and "Node" not in seen_text(
        h.prompt("s", "Atlas?", user="ana")
    )
    assert "Tuesdays" not in seen_text(h.prompt("b", "Hi", user="bob"))


def test_going_over_a_cap_gives_a_message_and_cuts_nothing(opened, home, caplog):
    h = opened(memory={"pinned": {"user_characters": 40}}, budget={"max_input_tokens": 2000})
    with pytest.raises(InputError, match=r"USER.md would have \d+ characters, and its cap is 40"):
        h.remember("I prefer answers that go on and on and on and on.", user="ana", pin=True)
    assert not h.notes(user="ana")
    (home / "USER.md").write_text("I like long lines. " * 5 + "The end.")
    assert "The end." in system(h.prompt("s", "Hi", user="ana")) and "its cap is 40" in caplog.text
    (home / "USER.md").write_text("I like long lines. " * 900)
    with pytest.raises(BudgetError, match="pinned"):
        h.prompt("s", "Hi", user="ana")


def test_an_application_pins_rules_for_everyone(opened):
    h = opened(memory={"pinned": {"rules": ["Quote prices in yuan."]}})
    assert all("in yuan" in system(h.prompt("s", "Hi", user=user)) for user in ("ana", None))


def test_users_whose_names_differ_only_in_case_or_hold_paths_have_their_own_files(h, tmp_path):
    for user in ("ana", "Ana", "../ana", "安娜"):
        h.remember(f"The name is {user}.", user=user, pin=True)
    assert len({file.parent.name.lower() for file in (tmp_path / "store" / "users").glob("*/*.md")}) == 4


def test_remember_merges_repeats_and_refuses_what_is_no_note(h):
    h.remember("The office closes at six.", user="ana", tags=["hours"])
    note = h.remember("the office closes at six", user="ana", priority=0.9, tags="office")
    assert (len(h.notes(user="ana")), note.priority, note.tags) == (1, 0.9, ("hours", "office"))
    assert "closes at six" in system(h.prompt("s", "Hi", user="ana", at=NOW + timedelta(days=2)))
    assert (
        h.search("hours", user="ana", kind=note.kind)[0].iri
        == h.search("office closes", user="ana")[0].iri
        == note.iri
    )
    for bad in (
        {"text": "word " * 600},
        {"text": " "},
        {"text": "Hi", "priority": 7},
        {"text": "Hi", "kind": "idea"},
    ):
        with pytest.raises(InputError):
            h.remember(user="ana", **bad)


@pytest.mark.parametrize("use_model", [False, True])
def test_a_fact_that_the_assistant_repeats_is_one_note_and_is_not_promoted(opened, server, use_model):
    h = opened(batch={"use_model": True})
    echo = [{"kind": "fact", "text": "The user lives in Oslo."}]
    server.respond = lambda body: minutes_for(body, points=echo)
    h.record("s", exchange("I live in Oslo.", at=ago(hours=60)), user="ana", use_model=use_model)
    for hour in range(50, 0, -1):
        h.record(
            "s",
            exchange("Hi!", "Hello! You live in Oslo.", at=ago(hours=hour)),
            user="ana",
            use_model=use_model,
        )
    h.flush()
    (note,) = h.notes(user="ana")
    assert (note.text, note.occasions) == ("I live in Oslo.", 1) and note.tier != "pinned"


def test_the_newest_statement_holds_whatever_order_the_batches_finish_in(h):
    for days, company in ((1, "Corvid"), (3, "Acme"), (2, "Bolt")):
        say(h, company, f"I work at {company}.", ago(days=days))
    assert h.profile(user="ana")["facts"] == {"works at": "Corvid"}
    history = "SELECT ?text { ?n mem:text ?text; mem:supersededBy ?by; mem:statedAt ?at } ORDER BY ?at"
    assert [row["text"] for row in h.sparql(history)] == ["I work at Acme.", "I work at Bolt."]
    text = current(h.prompt("new", "Where do I work?", user="ana").request)
    assert text.count("[Outdated. Since then: I work at Corvid.]") == 2
    assert "Corvid" in h.search("Acme", user="ana")[0].outdated
    say(h, "again", "I work at Acme.", NOW)
    assert h.profile(user="ana")["facts"] == {"works at": "Acme"}


def test_only_a_statement_about_the_same_thing_supersedes(h):
    for minutes, text in enumerate(
        ["Mia likes tea.", "Mia likes jazz.", "Leo likes tea.", "Leo gave up tea."]
    ):
        say(h, "s", text, ago(minutes=10 - minutes))
    assert [note.text for note in h.notes(user="ana") if note.superseded_by] == ["Leo likes tea."]


def test_recall_follows_two_hops(h):
    say(h, "one", "Ana leads Atlas.", ago(days=9))
    h.record("one", chatter(40), user="ana")
    say(h, "two", "Atlas runs on Node.", ago(days=3))
    prompt = h.prompt("three", "Which platform is behind Ana's project?", user="ana")
    assert "Ana leads Atlas" in seen_text(prompt) and "Atlas runs on Node" in seen_text(prompt)
    query = """SELECT ?name ?turn { ?lead mem:subject/rdfs:label "Ana"; mem:object ?project .
        ?run mem:subject ?project; mem:object/rdfs:label ?name; prov:wasDerivedFrom ?turn }"""
    assert h.sparql(query, user="ana") == [{"name": "Node", "turn": "memory:two/block-001"}]


def test_search_by_kind(h):
    say(
        h,
        "s",
        "I live in Oslo. Atlas runs on Node. Last time the deploy failed because the cache was stale.",
        NOW,
    )
    found = {
        kind: [hit.text for hit in h.search(user="ana", kind=kind)]
        for kind in ("profile", "knowledge", "experience")
    }
    assert (found["profile"], found["knowledge"]) == (["I live in Oslo."], ["Atlas runs on Node."])
    assert "cache was stale" in found["experience"][0]


def test_search_by_period_for_users_and_for_the_model(h, server):
    for day, text in ((1, "The kiln cracked."), (2, "The kiln was mended."), (3, "The kiln was fired.")):
        say(h, "s", text, datetime(2026, 3, day, 12).astimezone())
    assert [hit.text for hit in h.search("kiln", user="ana", since="2026-03-02", until=date(2026, 3, 2))] == [
        "The kiln was mended."
    ]
    assert [hit.turn for hit in h.search(user="ana", since="2026-03-02")] == [2, 3]
    server.script(Reply(tool_use("memory_search", query="kiln", until="2026-03-01")))
    h.ask("s", "Look, please.", user="ana")
    (result,) = results(server.seen[-1].body)
    assert "cracked" in result["content"] and "mended" not in result["content"]
    with pytest.raises(InputError, match="since"):
        h.search("kiln", user="ana", since="last week")


def test_the_daily_digest_is_kept_for_thirty_days_and_can_be_rebuilt(h, home):
    say(h, "s", "We decided to buy a second kiln.", ago(days=40))
    say(h, "s", "We decided to mend the kiln.", NOW)
    (file,) = (home / "daily").iterdir()
    text = file.read_text()
    assert file.stem == str(NOW.astimezone().date()) and "mend the kiln. <memory:s/block-002>" in text
    file.rename(file.with_stem("2020-01-01"))
    assert h.digest(NOW.astimezone().date(), user="ana") == text == file.read_text()
    assert list((home / "daily").iterdir()) == [file]


def test_a_note_sinks_by_value_and_by_age_and_use_brings_it_back(opened):
    h = opened(memory={"l2_blackboard_ttl": 10**7})
    say(h, "s", "I live in Oslo. Remind me to water the ferns.", NOW)
    fact, task = "I live in Oslo.", "Remind me to water the ferns."
    assert [round(note.value, 2) for note in h.notes(user="ana", at=NOW)] == [0.72, 0.68]
    h.record("s", chatter(10), user="ana")

    def after(**span):
        h.review(user="ana", at=NOW + timedelta(**span))
        return tiers(h)

    assert after(hours=1) == {fact: "blackboard", task: "blackboard"}
    assert after(hours=5) == {fact: "blackboard", task: "long-term"}
    assert after(days=3) == {fact: "long-term", task: "archive"}
    assert after(days=31) == {fact: "archive", task: "archive"}
    (hit,) = h.search("Oslo", user="ana", kind="fact")
    h.lookup(hit.note)
    assert tiers(h) == {fact: "blackboard", task: "archive"}


def test_tiers_have_capacities(opened):
    h = opened(memory={"notes": {"blackboard_capacity": 2, "long_term_capacity": 3}})
    h.record(
        "s", [m for n in range(7) for m in exchange(f"We decided to ship crate {n} by rail.")], user="ana"
    )
    h.flush()
    assert list(tiers(h).values()) == ["blackboard"] * 2 + ["long-term"] * 3 + ["archive"] * 2


def test_what_is_stated_on_three_occasions_is_pinned_until_it_is_outdated(h, home):
    for minutes in (3, 2, 1):
        say(h, "s", "I live in Oslo.", ago(days=5, minutes=minutes))
    assert tiers(h) == {"I live in Oslo.": "blackboard"}
    for days in (3, 2):
        say(h, "s", "I live in Oslo.", ago(days=days))
    (note,) = h.notes(user="ana")
    assert (note.tier, note.why) == ("pinned", "stated on 3 occasions") and "Oslo" in (
        home / "USER.md"
    ).read_text()
    say(h, "s", "I moved to Bergen.", NOW)
    assert "Oslo" not in (home / "USER.md").read_text() + system(h.prompt("new", "Hi", user="ana"))


@pytest.mark.parametrize(
    ("review", "turns"), [({"every_turns": 3}, 2), ({"every_turns": 99, "at_budget_share": 0.01}, 1)]
)
def test_review_runs_by_itself(opened, review, turns):
    h = opened(memory={"review": review}, batch={"window_size": 1})
    h.record("s", exchange("I live in Oslo.", at=ago(hours=2)), user="ana")
    assert eventually(lambda: tiers(h)) == {"I live in Oslo.": "blackboard"}
    for _ in range(turns):
        h.ask("s", "Hi", user="ana")
    assert eventually(lambda: tiers(h) == {"I live in Oslo.": "long-term"})


def test_a_missed_daily_review_is_made_up_for_at_the_next_start(opened):
    with opened() as h:
        say(h, "s", "I live in Oslo.", ago(days=40))
        assert tiers(h) == {"I live in Oslo.": "blackboard"}
        h._workspace.graph.configure(reviewedAt=ago(days=2).isoformat())
    h = opened()
    assert eventually(lambda: tiers(h) == {"I live in Oslo.": "archive"})


@pytest.mark.parametrize("failing", ["notebooks", "setting"])
def test_the_daily_review_outlasts_a_store_that_fails_once(opened, monkeypatch, failing):
    monkeypatch.setattr("harness.runner.reviewing._LOOK_AGAIN", 0.05)
    h = opened()
    say(h, "s", "I live in Oslo.", ago(days=40))
    graph, working = h._workspace.graph, getattr(h._workspace.graph, failing)

    def once(*arguments):
        monkeypatch.setattr(graph, failing, working)
        raise StoreError("The graph server does not answer.")

    with graph.lock:
        monkeypatch.setattr(graph, failing, once)
        graph.configure(reviewedAt=ago(days=2).isoformat())
    assert eventually(lambda: getattr(graph, failing) is not once)
    assert eventually(lambda: tiers(h) == {"I live in Oslo.": "archive"})


def test_review_can_have_its_own_model_and_key(opened, server, monkeypatch):
    monkeypatch.setenv("REVIEW_KEY", "another-key")
    server.key = None
    h = opened(
        batch={"use_model": True}, models={"review": "claude-haiku-5-5", "review_api_key_env": "REVIEW_KEY"}
    )
    old = h.remember("Lunch happens around noon", user="ana", at=ago(hours=1))
    new = h.remember("Everyone eats at one these days", user="ana")
    server.script(json.dumps({"replaced": [{"old": 1, "by": 2}, {"old": 2, "by": 9}]}))
    h.record("s", chatter(10), user="ana")
    h.flush()
    assert {note.iri: note.superseded_by for note in h.notes(user="ana")} == {old.iri: new.iri, new.iri: None}
    (seen,) = server.seen
    assert (seen.body["model"], seen.headers["x-api-key"]) == ("claude-haiku-5-5", "another-key")


def test_background_calls_share_one_cap(opened, server):
    h = opened(batch={"use_model": True}, models={"max_concurrent_calls": 3})
    trio, inside, most = threading.Barrier(3, timeout=10), [], []

    def answer(body):
        inside.append(body)
        most.append(len(inside))
        trio.wait()
        inside.pop()
        return minutes_for(body)

    server.respond = answer
    for session in "abcdef":
        h.record(session, chatter(1), use_model=True)
    h.flush()
    assert max(most) == 3


def test_a_preset_gives_starting_values_that_keys_override(opened):
    memory = opened(memory={"preset": "coding", "notes": {"archive_after_days": 7}}).config.memory
    assert (memory.l2_blackboard_ttl, memory.notes.decay_per_hour, memory.notes.archive_after_days) == (
        28800,
        0.02,
        7,
    )


def test_an_environment_note_comes_into_view_when_its_tool_is_called(h, server):
    def shell(command: str) -> str:
        """Run a command."""
        return "done"

    h.remember("docker needs sudo on this machine.", user="ana", kind="environment")
    h.remember("The replica lags by an hour.", user="ana", kind="environment", tags=["run_sql"])
    server.script(
        *(Reply(tool_use("shell", command=command)) for command in ("ls", "docker ps", "docker top"))
    )
    h.ask("s", "Have a look.", user="ana", tools=[shell])
    assert "sudo" not in str(server.seen[0].body) and "replica" not in str(server.seen[-1].body)
    assert ["needs sudo" in result["content"] for result in results(server.seen[-1].body)] == [
        False,
        True,
        False,
    ]
    assert "sudo" not in h.lookup("memory:s/block-001")
    h.record(
        "s",
        exchange("Count them.", [{"type": "tool_use", "id": "a", "name": "run_sql", "input": {}}]),
        user="ana",
    )
    assert "replica lags" in current(h.prompt("s", "Go on.", user="ana").request)


def test_a_pinned_line_that_no_longer_holds_is_marked_and_an_old_one_never_outdates_newer_words(h, home):
    (home / "USER.md").write_text("- I live in Lyon.\n- Always answer in French.\n")
    for text in ("I moved to Oslo.", "Stop answering in French.", "thanks"):
        h.ask("s", text, user="ana")
    h.flush()
    pinned = system(h.prompt("new", "Hi", user="ana"))
    assert "Lyon. [Outdated. Since then: I moved to Oslo.]" in pinned and "French. [Outdated" in pinned
    assert h.profile(user="ana")["facts"] == {"lives in": "Oslo"}


def test_a_slip_that_is_removed_by_hand_leaves_no_trace_on_what_holds(h, home):
    say(h, "s", "I live in Lyon.", ago(hours=1))
    for line, town in (("- I live in Olso.", "Olso"), ("", "Lyon")):
        (home / "USER.md").write_text(line)
        assert h.profile(user="ana")["facts"] == {"lives in": town}


def test_a_models_note_never_supersedes_the_users(h):
    say(h, "s", "I live in Lyon.", ago(hours=1))
    h.remember("I live in Rome.", user="ana", by_user=False)
    assert not any(note.superseded_by for note in h.notes(user="ana"))


def test_rules_replace_one_another_by_when_they_were_given_and_only_if_they_clash(h):
    say(h, "a", "From now on, answer in German.", ago(days=1))
    say(h, "b", "From now on, answer in French.", ago(days=2))
    apart = [f"Always send tickets of class {n} to Dana." for n in (1, 2)] + [
        "Remember that invoices go to Dana."
    ]
    for rule in apart:
        say(h, "c", rule, NOW)
    assert set(h.profile(user="ana")["rules"]) == {"From now on, answer in German.", *apart}


def test_a_rule_that_is_crowded_out_is_reported_and_still_recalled(h, server, caplog):
    h.remember("Never suggest anything with peanuts.", user="ana", at=ago(days=1))
    for n in range(150):
        h.remember(f"Always file crate {n} under shelf {n + 500}.", user="ana")
    h.ask("s", "Are peanuts fine for the party?", user="ana")
    assert "with peanuts" in current(server.seen[0].body) and "standing notes do not fit" in caplog.text


def test_a_new_session_starts_with_the_weeks_decisions(h):
    say(h, "monday", "We decided the API prefix will be /svc/v7.", ago(days=1))
    assert "/svc/v7" in system(h.prompt("tuesday", "Write the invoices endpoint.", user="ana"))
