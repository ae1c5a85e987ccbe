"""Conversations for tests, and ways to read what the stand-in was sent."""

import json
import os
import random
import re
import time
from contextlib import suppress
from pathlib import Path

from harness.files import packaged
from tests.standin import request_text

KEY = "test-key"

_THINGS = """invoice harbour ledger sensor kiln orchard parcel turbine archive cellar lantern meadow quarry
satchel trellis valve wagon beacon canal dynamo easel furnace girder hopper ingot jetty keel loom""".split()
_DEEDS = "measured painted moved repaired counted inspected replaced ordered cleaned labelled".split()


def merged(base, over):
    both = {key for key in over if isinstance(base.get(key), dict)}
    return base | over | {key: merged(base[key], over[key]) for key in both}


def prose(seed, words=40):
    """Different for each seed, and about nothing that a test asks for."""
    pick = random.Random(seed).choice
    sentences = (
        f"The {pick(_THINGS)} was {pick(_DEEDS)} beside the {pick(_THINGS)}."
        for _ in range(max(1, words // 7))
    )
    return " ".join(sentences)


def exchange(question, answer="Noted.", at=None):
    when = {"at": at} if at else {}
    return [{"role": "user", "content": question, **when}, {"role": "assistant", "content": answer, **when}]


def chatter(turns, words=40, seed=0):
    return [
        m for n in range(turns) for m in exchange(prose(f"q{seed}.{n}", 14), prose(f"a{seed}.{n}", words))
    ]


def sample(name):
    return json.loads((packaged("samples") / f"{name}.json").read_text(encoding="utf-8"))


def seen_text(prompt):
    return request_text(prompt.request)


def current(request):
    """The text of the last user message."""
    return "\n".join(block.get("text", "") for block in request["messages"][-1]["content"])


def results(request):
    return [b for m in request["messages"] for b in m["content"] if b["type"] == "tool_result"]


def is_worker(request):
    return "minutes" in request["system"][0]["text"]


def minutes_for(request, **fields):
    """A good answer to one of the worker's requests."""
    ids = re.findall(r"id: (block-\d+)", request_text(request))
    return json.dumps(
        {"turns": [{"iri": id, "summary": f"Model's summary of {id}.", **fields} for id in ids]}
    )


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return outcome


def holders(folder, text):
    """The names of the files under `folder` that have `text` in them. Files may come and go meanwhile."""
    found = []
    for file in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):
            if file.is_file() and text.lower().encode() in file.read_bytes().lower():
                found.append(file.name)
    return found
