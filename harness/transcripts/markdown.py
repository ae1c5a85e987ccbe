"""An export for people to read. It cannot be imported."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from harness import iri
from harness.messages import render
from harness.records import Note, Turn
from harness.transcripts.archive import Head, Page, PinnedText, Record


def write(records: Iterable[Record]) -> Iterator[str]:
    for kind, run in groupby(records, type):
        if kind is Note:
            yield "# Notes\n\n"
        yield from (f"{paragraph}\n\n" for record in run for paragraph in _paragraphs(record))


def _paragraphs(record: Record) -> Iterator[str]:
    match record:
        case Head():
            yield f"# {record.name}"
            yield f"`{iri.mint(record.name)}`" + (f" · {record.owner}" if record.owner else "")
        case Page():
            yield from _turn(record.turn)
        case Note():
            sources = "".join(f" · `{source}`" for source in record.sources)
            yield f"- **{record.kind}**, {record.tier} ({record.why}): {record.text}{sources}"
        case PinnedText():
            yield f"# {record.file} of {record.owner}"
            yield _quoted(record.text)


def _turn(turn: Turn) -> Iterator[str]:
    yield f"## Turn {turn.number}" + ("" if turn.status == "complete" else f" ({turn.status})")
    if not turn.messages:
        return
    fork = "" if (turn.parent or 0) == turn.number - 1 else f" · a branch after turn {turn.parent or 0}"
    yield f"`{turn.iri}` · {turn.at:%F %R %z}{fork}"
    yield f"Summary: {turn.summary}"
    for speaker, run in groupby(turn.messages, lambda message: message.speaker):
        yield f"**{speaker.title()}**"
        for block in (block for message in run for block in message.blocks):
            if text := render([block]):
                yield _quoted(text) if block["type"] == "text" else _fenced(text)


def _quoted(text: str) -> str:
    """So that its headings, and a fence that it leaves open, stay inside."""
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def _fenced(text: str) -> str:
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}\n{text}\n{fence}"
