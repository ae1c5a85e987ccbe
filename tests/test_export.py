"""Exports, and the way back in."""

import errno
import io
import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
import rdflib

from harness import AccessError, ConfigError, InputError, NotFoundError
from harness.cli import main
from tests.support import chatter, exchange, is_worker, minutes_for, prose

NOW = datetime.now(UTC)
SECRET = "sk-ant-api03-" + "aB3dE6gH9j" * 9
CALL = [
    {"role": "user", "content": "Weather in 奥斯陆?\x00\r\n\u2028"},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c", "name": "sky", "input": {"in": "Oslo"}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "```\nSleet"}]},
    {"role": "assistant", "content": "Sleet."},
]


def busy_store(opened, server):
    """Some of everything: folds, a branch, an erasure, model calls, notes of each tier, three owners."""
    server.respond = lambda request: minutes_for(request) if is_worker(request) else prose(1)
    h = opened(context={"max_history_summaries": 4}, batch={"use_model": True})
    said = exchange("I live in Oslo. Always answer in English.", at="2026-03-05T14:30:00.25+08:00")
    h.record("work/1", [*said, *chatter(30), *CALL, *exchange("I live in Bergen now.")], user="ana")
    h._workspace.graph.enter("work/1", "ana", create=False).follow(20)
    h.record("work/1", exchange("We decided to use PostgreSQL for Atlas."), user="ana")
    h.group("team", user="ana")
    h.record("team", exchange("Never deploy on Fridays."), user="ana")
    h.record("his", exchange("I work at Initech."), user="bob")
    h.record("loose", exchange("Always use tabs."))
    h.flush()
    h.forget("memory:work%2F1/block-007")
    h.remember("I prefer tea.", user="ana", pin=True, tags=["drink"])
    h.remember("The build server is called Hopper.", user="ana", pin=True)
    h.ask("work/1", prose(2, 1500), user="ana")
    h.ask("work/1", "Which database is it?", user="ana")
    h.flush()
    h.close()
    return opened(context={"max_history_summaries": 4})


@pytest.fixture
def busy(opened, server):
    return busy_store(opened, server)


@pytest.fixture
def empty(opened, tmp_path):
    return opened(context={"max_history_summaries": 4}, memory={"root": tmp_path / "empty"})


def state(h, user=None):
    def seen(session):
        where = {"session": session.name, "user": session.owner}
        prompt = h.prompt(text="Where do I live, and which database?", at=NOW, **where)
        return session, h.turns(**where), h.notes(at=NOW, **where), prompt.request, prompt.tokens

    return [seen(session) for session in h.sessions(user=user)]


def rewritten(h, change, **scope):
    h.export("x.jsonl", **scope)
    lines = [change(json.loads(line)) for line in Path("x.jsonl").read_bytes().splitlines()]
    Path("x.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines if line))
    return "x.jsonl"


@pytest.mark.parametrize("file", ["x.jsonl", "x.trig", "x.nq", "x.jsonld"])
def test_the_round_trip_gives_the_same_turns_notes_and_prompt_and_a_repeat_adds_nothing(busy, empty, file):
    before = state(busy)
    assert busy._workspace.graph.enter("work/1", "ana", create=False).frame.lines
    assert busy._workspace.graph.setting("tokenRatios")
    busy.export(file)
    assert sum(each.added for each in empty.import_file(file, everyone=True)) == 38
    assert state(empty) == before
    for h in (empty, busy):
        assert not any(each.added or each.notes for each in h.import_file(file, everyone=True))
        assert state(h) == before


def test_a_users_export_has_only_theirs_and_may_change_hands(busy, empty):
    busy.export("x.jsonl", user="ana")
    assert not any(word in Path("x.jsonl").read_text() for word in ("Initech", "tabs"))
    empty.import_file("x.jsonl", "old", user="cy")
    sessions = [(each.name, each.owner, each.group) for each in empty.sessions()]
    assert sessions == [("old-team", "cy", True), ("old-work/1", "cy", False)]
    assert empty.profile(user="cy") == busy.profile(user="ana") and not empty.notes(user="ana")
    assert all(empty.lookup(source, user="cy") for note in empty.notes(user="cy") for source in note.sources)
    with pytest.raises(NotFoundError):
        busy.export("y.jsonl", session="his", user="ana")


@pytest.mark.parametrize("file", ["x.jsonl", "x.trig"])
def test_a_session_takes_only_the_notes_that_came_from_it(busy, empty, file):
    busy.export(file, session="work/1")
    empty.import_file(file, user="ana")
    assert empty.turns("work/1", user="ana") == busy.turns("work/1", user="ana")
    assert "Bergen" in str(empty.notes(user="ana")) and "Hopper" not in Path(file).read_text()


def test_an_export_writes_only_into_the_importers_own_memory(busy, empty):
    busy.export("all.jsonl")
    with pytest.raises(InputError, match="several users"):
        empty.import_file("all.jsonl", user="eve")
    empty.record("hers", exchange("Hi"), user="ana")
    *_, rest = empty.import_file("all.jsonl", user="bob")
    assert rest.skipped["sessions of other users"] == 2
    assert [each.name for each in empty.sessions(user="ana")] == ["hers"] and not empty.notes(user="ana")
    assert not empty.notes(user="bob", kind="rule") and not empty._workspace.graph.setting("tokenRatios")
    busy.export("his.jsonl", user="bob")
    with pytest.raises(AccessError):
        empty.import_file("his.jsonl", "hers", user="bob")
    with pytest.raises(InputError, match="differs"):
        empty.import_file("his.jsonl", "hers", user="ana")


def test_all_its_text_is_masked(busy, empty):
    def leak(line):
        leaks = {key: SECRET for key in ("summary", "text", "why", "model") if key in line}
        return json.loads(json.dumps(line).replace("The ", f"{SECRET} ")) | leaks

    empty.import_file(rewritten(busy, leak, user="ana"), user="ana")
    empty.export(out := io.BytesIO(), format="nquads")
    files = "".join(file.read_text() for file in empty.config.memory.root.rglob("*.md"))
    assert SECRET not in out.getvalue().decode() + files


def test_a_newer_export_adds_what_is_new_and_what_was_erased_stays_erased(h, empty):
    for said in (exchange("I live in Oslo.") + exchange("Always use tabs.")[:1], exchange("")[1:] + CALL):
        h.record("s", said, user="ana")
        h.flush()
        h.export("x.jsonl")
        empty.import_file("x.jsonl", user="ana")
        assert state(empty) == state(h)
    empty.forget("memory:s/block-001")
    empty.import_file("x.jsonl", user="ana")
    assert "live in Oslo" not in str(state(empty))


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("harness-export", {"format": 2}, "line 1: its format is 2"),
        ("session", {"turns": 9}, "has only 2 of its 9 turns"),
        ("session", {"frame": {"start": 99}}, "line 2: its frame"),
        ("session", {"name": "~bob"}, "line 2: A session's name"),
        ("turn", {"session": "other"}, "line 3: turn 1 of 'other' is out of place"),
        ("turn", {"parent": 1}, "line 3: its parent"),
        ("turn", {"status": "odd"}, "line 3: status"),
        ("turn", {"messages": []}, "line 3: a turn has messages"),
        ("note", {"iri": "memory:s/block-001"}, "line 5: its IRI"),
        ("note", {"sources": ["http://elsewhere"]}, "line 5: .* not a memory IRI"),
        ("note", {"type": "pinned", "owner": "ana", "file": "../x"}, "line 5: file"),
    ],
)
def test_a_broken_export_is_named_by_its_line_and_nothing_is_imported(h, empty, kind, change, cause):
    h.record("s", exchange("Always use tabs.") + exchange("ok"), user="ana")
    file = rewritten(h, lambda line: line | change if line["type"] == kind else line)
    with pytest.raises(InputError, match=cause):
        empty.import_file(file, user="ana")
    assert empty.sessions() == []


@pytest.mark.parametrize(
    "data", ["not RDF", "<a:b> <a:c> <a:d> .", "<memory:s> { <memory:s> a mem:Session; mem:frame 'x' }"]
)
def test_other_rdf_is_refused(h, data):
    Path("x.trig").write_text("PREFIX mem: <http://example.org/mem#>\n" + data)
    with pytest.raises(InputError, match=r"x\.trig"):
        h.import_file("x.trig")


def test_the_configs_key_names_are_used_and_travel_with_the_file(opened, empty):
    h = opened(context={"summary_field": "摘要", "iri_field": "id"})
    h.record("s", exchange("Always use tabs."))
    turn = json.loads(Path(rewritten(h, dict)).read_text().splitlines()[2])
    assert (turn["id"], turn["摘要"]) == ("memory:s/block-001", h.turns("s")[0].summary)
    empty.import_file("x.jsonl")
    assert (empty.turns("s"), empty.notes(session="s", at=NOW)) == (
        h.turns("s"),
        h.notes(session="s", at=NOW),
    )
    h.close()
    with pytest.raises(ConfigError, match="summary_field"):
        opened(context={"summary_field": "model"}).export("x.jsonl")


@pytest.mark.parametrize("file", ["x.nq", "x.jsonld"])
def test_a_literal_past_the_parsers_limit_comes_back(h, empty, file):
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "A" * 9_000_000},
    }
    h.record("s", exchange([image], [image]))
    h.export(file)
    empty.import_file(file)
    assert [replace(t, pending=None) for t in empty.turns("s")] == [replace(h.turns("s")[0], pending=None)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")
def test_rdflib_gets_what_the_rdf_formats_hold(busy):
    dataset = busy.dataset(user="ana")
    (row,) = dataset.query("SELECT ?text { <memory:team/block-001> mem:content ?text }")
    assert str(row.text) == busy.lookup("memory:team/block-001")
    assert {str(graph.identifier) for graph in dataset.graphs()} >= {"memory:~ana", "memory:team"}
    dataset = busy.dataset(user="ana")
    for file in ("x.trig", "x.nq", "x.jsonld"):
        busy.export(file, user="ana")
        parsed = rdflib.Dataset(default_union=True)
        parsed.parse(file)
        assert len(parsed) == len(dataset) and "Initech" not in Path(file).read_text()


def test_markdown(busy):
    busy.export("x.md", user="ana")
    page = Path("x.md").read_text()
    parts = (
        "# work/1",
        "## Turn 7 (erased)",
        "a branch after turn 20",
        "````\n[result] ```",
        "> - I prefer tea.",
    )
    assert [part for part in parts if part not in page] == []


def test_an_export_that_fails_leaves_the_earlier_one(h, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    h.record("s", chatter(1))
    h.export("kept.jsonl")
    before = Path("kept.jsonl").read_bytes()
    monkeypatch.setattr("harness.store.dump.entities", full)
    with pytest.raises(InputError, match="No space left"):
        h.export("kept.jsonl")
    assert {file.name: file.read_bytes() for file in Path().iterdir()} == {"kept.jsonl": before}


def test_the_commands(tmp_path, capfd):
    for name in "ab":
        Path(f"{name}.toml").write_text(f'[models]\nembedding = "none"\n[memory]\nroot = "{name}"')
    body = {"messages": exchange("Always use tabs."), "tools": [{}]}
    Path("talk.json").write_text(json.dumps(body))
    for command in ("a import talk.json", "a export x.jsonl --everyone", "b import x.jsonl", "b export"):
        store, *words = command.split()
        assert main([*words, "--config", f"{store}.toml"]) == 0
    out = capfd.readouterr().out
    assert "Skipped tool definitions: 1" in out and "x.jsonl: 1 new notes" in out
    _, records = Path("x.jsonl").read_text().split("\n", 1)  # only a whole store's header has its salt
    assert out.endswith(records) and Path("x.jsonl").stat().st_mode & 0o077 == 0
    assert [main(["export", to, "--config", "a.toml"]) for to in ("x.pdf", "no/x.md")] == [1, 1]
