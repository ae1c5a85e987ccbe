"""The commands, as a user runs them."""

import io
import json
import os
import pty
import re
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import Harness
from harness.cli import main
from tests.standin import Fault, Reply, text
from tests.support import chatter, current, exchange, is_worker, minutes_for, prose


@pytest.fixture(autouse=True)
def config(server):
    Path("config.toml").write_text(
        f'provider = {{ base_url = "{server.url}", api_key_env = "STANDIN_KEY", max_retries = 0 }}\n'
        'models.embedding = "none"\n'
    )


@pytest.fixture
def run(capsys, monkeypatch):
    def run_(*arguments, stdin="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        assert main(arguments) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    return run_


def test_import_then_read_it_back_every_way(run, server):
    Path("talk.json").write_text(json.dumps(exchange("The gate code is [bold]4471.") + chatter(30)))
    assert run("import", "talk.json") == "talk: 62 messages, 31 new turns\n"
    assert "0 new turns, 31 already there" in run("import", "talk.json")
    assert re.search(r"talk +31", run("sessions")) and run("sessions", "--json")[0]["pending"] == 0
    assert (
        run("lookup", "memory:talk/block-001") == "User: The gate code is [bold]4471.\n\nAssistant: Noted.\n"
    )
    assert run("search", "gate", "code", "--json")[0]["iri"] == "memory:talk/block-001"
    assert "[bold]4471" in run("sparql", "-", stdin="SELECT ?c { <memory:talk/block-001> mem:content ?c }")
    explained = run("prompt", "-s", "talk", "What is the gate code?")
    assert re.search(
        r"history_summary +\d+.*Folded by this request: turns 1 to.*Recalled: memory:talk/block-001",
        explained,
        re.DOTALL,
    )
    assert run("prompt", "-s", "talk", "Hi", "--json")["request"]["model"] == "claude-sonnet-5-5"
    assert "no session 'talk' for user 'bob'" in run(
        "lookup", "memory:talk/block-001", "--user", "bob", status=1
    )
    assert not server.seen


def test_one_shot_asks_make_one_conversation_and_lose_no_work(run, server):
    server.respond = lambda body: minutes_for(body) if is_worker(body) else "Noted."
    assert re.fullmatch(
        r"Noted\.\nmemory:s/block-001 · \d+ of 12,000 tokens in .* cache: .*\n", run("ask", "-s", "s", "One")
    )
    assert run("ask", "-s", "s", "-", "--json", stdin="Two\nlines")["iri"] == "memory:s/block-002"
    run("flush")
    summaries = run("sparql", "SELECT ?s { ?t mem:summary ?s }", "--json")
    assert [row["s"].startswith("Model's") for row in summaries] == [True, True]


def test_the_person_at_the_terminal_reaches_sessions_that_have_no_owner(run):
    with Harness.open() as h:
        h.record("from-python", exchange("Hello"))
        h.record("anas", exchange("Hello"), user="ana")
    assert [session["name"] for session in run("sessions", "--json")] == ["from-python"]
    assert "Hello" in run("lookup", "memory:from-python/block-001")
    assert "another user" in run("ask", "-s", "anas", "Hi", status=1)


def test_chat_from_a_pipe_goes_on_after_an_error(run, server):
    server.script(Fault.status(529), "**Fine.**")
    output = run("chat", "-s", "s", stdin="One\n\nTwo\n", status=1)
    assert "**Fine.**\nmemory:s/block-002" in output and "answered 529" in output


def test_chat_in_a_terminal(server):
    server.script("Use **bold** and List<T>.", Reply(text("Once upon a time. " + prose(1, 400)), delay=0.4))
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "harness", "chat", "-s", "s"]
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment) as chat:

        def expect(pattern):
            screen, deadline = b"", time.monotonic() + 20
            while not re.search(pattern, screen.decode(errors="replace"), re.DOTALL):
                assert select.select([keyboard], [], [], max(0, deadline - time.monotonic()))[0], screen
                screen += os.read(keyboard, 65536)

        try:
            expect("›")
            os.write(keyboard, b"\x1b[200~first line\nsecond line\x1b[201~\r")  # a paste, then Enter
            expect(r"\x1b\[1mbold\x1b\[0m and List<T>.*memory:s/block-001 · .* cache: .*›")
            os.write(keyboard, b"A story\r")
            expect("Once")
            chat.send_signal(2)
            expect("Stopped.*›")
            os.write(keyboard, b"\x1b[A")  # the up arrow
            expect("A story")
            os.write(keyboard, b"\r")
            expect("block-003.*›")
            os.write(keyboard, b"\x04")
            assert chat.wait(20) == 0
        finally:
            chat.kill()
    assert [current(seen.body) for seen in server.seen] == ["first line\nsecond line", "A story", "A story"]


def test_init_writes_a_config_that_works_and_never_overwrites(run, server, monkeypatch):
    assert "exists already" in run("init", status=1)
    Path("config.toml").unlink()
    assert "must be a URL" in run("init", "--base-url", "nonsense", status=1)
    run("init", "--base-url", server.url, "--model", "claude-haiku-5-5", "--prompts")
    Path("prompts/fixed_system.md").write_text("You are Ada.")
    with Harness.open(models={"embedding": "none"}, provider={"api_key_env": "STANDIN_KEY"}) as h:
        h.ask("s", "Hi")
    assert (server.seen[0].body["model"], server.seen[0].body["system"][0]["text"]) == (
        "claude-haiku-5-5",
        "You are Ada.",
    )


@pytest.mark.parametrize(
    ("before", "after", "culprit"),
    [
        ("max_retries", "max_retrys", "config"),
        ("STANDIN_KEY", "UNSET_KEY", "key"),
        ('", api_key', '/nowhere", api_key', "endpoint"),
        ("max_retries = 0", 'default_model = "claude-sonnet-4-20250514"', "model"),
        ("models.", 'memory.root = "config.toml"\nmodels.', "store"),
    ],
)
def test_doctor_names_what_is_wrong(run, before, after, culprit):
    assert {check["outcome"] for check in run("doctor", "--json")} == {"ok"}
    Path("config.toml").write_text(Path("config.toml").read_text().replace(before, after))
    assert [c["name"] for c in run("doctor", "--json", status=1) if c["outcome"] == "failed"] == [culprit]


def test_the_demo_calls_no_model_unless_asked_and_leaves_nothing(run, server):
    output = run("demo")
    assert re.search(r"<recalled>.*13 minutes.*</recalled>.*SPARQL.*13 minutes", output, re.DOTALL)
    assert not server.seen and [path.name for path in Path.cwd().iterdir()] == ["config.toml"]
    server.script("The stand-in's own answer.")
    result = run("demo", "--ask", "--json")
    assert result["answer"] == "The stand-in's own answer." and "13 minutes" in current(server.seen[0].body)
    assert max(result["sent"]) <= 3000 < result["full"][-1] / 5


def test_help_and_lookup_import_nothing_heavy(run):
    run("ask", "-s", "s", "Hello")
    for arguments in (["--help"], ["lookup", "memory:s/block-001"]):
        command = [sys.executable, "-X", "importtime", "-m", "harness", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not re.findall(
            r"\| +(numpy|httpx|tiktoken|rich|rdflib|asyncio|onnxruntime)$", imports, re.MULTILINE
        )


def test_notes_from_the_terminal(run):
    assert "pinned" in run(
        "remember", "I", "live", "in", "Oslo.", "--pin", "--priority", "0.9", "--tag", "home"
    )
    run("ask", "-s", "s", "Never use tabs in this project.")
    run("ask", "-s", "team", "--group", "Always answer in haiku.")
    assert re.search(
        r"Oslo.*pinned by the user · value.*tabs.*from memory:s/block-001", run("notes"), re.DOTALL
    )
    assert run("profile", "--json") == {
        "facts": {"lives in": "Oslo"},
        "preferences": [],
        "rules": ["Never use tabs in this project."],
    }
    assert "memory:s/block-001" in run("digest") and "haiku" not in run("digest")
    assert len(run("search", "--since", "2020-01-01", "-s", "s", "--json")) == 1


def test_forget_shows_what_will_go_and_asks_first(run):
    run("ask", "-s", "s", "Never use tabs in this project.")
    shown = run("forget", "memory:s/block-001", stdin="n\n", status=1)
    assert re.search(r"turn memory:s/block-001.*note Never use tabs.*Nothing was erased", shown, re.DOTALL)
    assert "--yes" in run("forget", "memory:s/block-001", status=1)
    assert "1 turns and 1 notes" in run("forget", "memory:s/block-001", stdin="y\n")
    assert "was erased" in run("lookup", "memory:s/block-001", status=1)
