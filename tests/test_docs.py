"""The examples in the README and the manual, run against the stand-in.

A page's blocks run in order, in one folder that `reader` has filled. A block that needs more than that, a
server of another kind say, is only parsed if the line before it is `<!-- not run: the reason -->`.
"""

import io
import json
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir
from dataclasses import dataclass, replace
from itertools import dropwhile, groupby
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from harness import ConfigError, Harness, QueryError
from harness.cli import main
from harness.cli.arguments import parser
from harness.config import load
from harness.server import inspector
from tests.agents import OWNERS_TOKEN, serving
from tests.processes import configure
from tests.support import chatter, exchange

ROOT = Path(__file__).parent.parent
SERVED = "http://127.0.0.1:8765"
ENDLESS = ("serve", "mcp")  # these are only parsed


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    code: str
    runs: bool


def blocks(name, page):
    lines = ["", *page.splitlines()]
    for token in MarkdownIt().parse(page):
        if token.type == "fence":
            line = token.map[0]
            language = token.info.partition(" ")[0]
            yield Block(f"{name}:{line + 1}", language, token.content, "<!-- not run:" not in lines[line])


def commands(script):
    """The arguments of each `harness` in a script, without its redirections."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars="&|;")
        words.whitespace_split = True
        for _, command in groupby(words, lambda word: bool(word) and not word.strip("&|;")):
            program, *arguments = [*dropwhile(re.compile(r"\w+=").match, command)] or [""]
            if Path(program).name == "harness":
                ends = (n for n, word in enumerate(arguments) if re.fullmatch(r"<|\d?>>?\S*", word))
                yield arguments[: next(ends, None)]


class Reader:
    """Someone who tries each block. It has a method for each language that can be tried."""

    def __init__(self, server, monkeypatch):
        self.ports = {urlsplit(server.url).port}  # all that an example may reach
        self._monkeypatch = monkeypatch

    def read(self, name, page):
        for block in blocks(name, page):
            try:
                getattr(self, block.language, lambda _: None)(block)
            except (Exception, SystemExit) as error:
                error.add_note(f"In the example at {block.place}")
                raise

    def python(self, block):
        """A fragment finds an open harness as `h`, and the owner's token of the one that is served."""
        compile(block.code, block.place, "exec")
        if not block.runs:
            return
        code, names = block.code, {"__name__": "__main__", "token": OWNERS_TOKEN}
        with ExitStack() as stack:
            if "Harness" not in code:
                names["h"] = h = stack.enter_context(Harness.open())
                url = stack.enter_context(serving(h, routes=inspector.routes(h._workspace, OWNERS_TOKEN)))
                self.ports.add(urlsplit(url).port)
                code = code.replace(SERVED, url)
            exec(compile(code, block.place, "exec"), names)

    def sh(self, block):
        """No other program is run. A question is answered with yes."""
        subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
        for arguments in commands(block.code):
            command = parser().parse_args(arguments).run.partition(":")[2]
            if block.runs and command not in ENDLESS:
                self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"y\n")))
                with chdir(mkdtemp(dir=".") if command == "init" else "."):
                    assert main(arguments) == 0, arguments

    bash = shell = sh

    def console(self, block):
        self.sh(replace(block, code="\n".join(re.findall(r"^\$ (.*)", block.code, re.MULTILINE))))

    def toml(self, block):
        tomllib.loads(block.code)
        if block.runs:
            Path("example.toml").write_text(block.code, encoding="utf-8")
            load("example.toml")

    def sparql(self, block):
        with Harness.open() as h:
            h.sparql(block.code)

    def json(self, block):
        json.loads(block.code)


@pytest.fixture
def reader(server, monkeypatch):
    """Ana, with a config, a session and the files that the examples name. She can reach only our servers."""
    reader, strays = Reader(server, monkeypatch), []
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def allowed(address):
        if isinstance(address, tuple) and not (address[0] == "127.0.0.1" and address[1] in reader.ports):
            strays.append(address)
            raise ConnectionRefusedError(f"An example may not reach {address}.")
        return address

    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: resolve(*allowed(a), **k))
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: connect(self, allowed(address)))
    monkeypatch.setenv("LOGNAME", "ana")
    configure(server)
    with Harness.open() as h:
        h.record("session-042", chatter(3), user="ana")
    messages, question = exchange("The gate code is 4471."), {"question": "Which code?", "evidence": [0]}
    Path("conversations.json").write_text(json.dumps(messages))
    Path("cases.json").write_text(json.dumps({"messages": messages, "questions": [question]}))
    Image.new("RGB", (64, 64)).save("screenshot.png")
    yield reader
    assert not strays and not server.refused


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.name
)
def test_the_examples_work(reader, page):
    reader.read(page.name, page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("sh", "cd x && A=b .venv/bin/harness serve --prot 1 > log &", SystemExit),
        ("console", "$ harness lookup memory:nothing/block-001", AssertionError),
        ("python", "h.ask_nicely()", AttributeError),
        ("toml", "[memory]\nrot = 1", ConfigError),
        ("sparql", "SELEC ?x", QueryError),
    ],
)
def test_a_wrong_example_fails(reader, language, code, error):
    with pytest.raises(error, match=r"page\.md:3"):
        reader.read("page.md", f"Try:\n\n```{language}\n{code}\n```\n")
