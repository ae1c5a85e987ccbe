"""Records as RDF, and back. docs/graph.md describes the vocabulary."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, fields
from datetime import datetime
from functools import cache
from typing import Any, cast

from pyoxigraph import NamedNode

from harness import iri
from harness.messages import Message, to_json
from harness.records import Batch, Claim, Frame, Kind, Line, Note, Status, Tier, Turn, Usage, Work
from harness.text.terms import fingerprint

PREFIXES = {
    "mem": "http://example.org/mem#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
STORE = "urn:harness:store"  # the node that has the settings
USAGE = ("inputTokens", "cacheWriteTokens", "cacheReadTokens", "outputTokens")  # in the order of Usage
PINNED = {"MEMORY.md": "memoryFile", "USER.md": "userFile"}  # the property that carries each file
MARK = 8  # characters of a digest that outlast an erasure: enough to know a message that comes again

_BORROWED = {"type": "rdf", "label": "rdfs", "wasDerivedFrom": "prov"}

Value = str | float | datetime | NamedNode
Properties = Mapping[str, Value | list[Value] | None]


@cache
def term(name: str) -> NamedNode:
    """A class or property of the vocabulary, by its local name."""
    return NamedNode(PREFIXES[_BORROWED.get(name, "mem")] + name)


def local_name(predicate: str) -> str:
    return predicate.rpartition("#")[2]


class Node:
    """What the graph says of one subject, by the local names of its properties."""

    def __init__(self, subject: str, values: Mapping[str, list[str]]) -> None:
        self.iri = subject
        self._values = values

    def __bool__(self) -> bool:
        return bool(self._values)

    def __getitem__(self, name: str) -> str:
        return self._values[name][0]

    @property
    def names(self) -> set[str]:
        return set(self._values)

    def get(self, name: str) -> str | None:
        return self[name] if name in self._values else None

    def all(self, name: str) -> tuple[str, ...]:
        return tuple(sorted(self._values.get(name, ()), key=lambda value: (len(value), value)))

    def time(self, name: str) -> datetime:
        return datetime.fromisoformat(self[name])


def turn_node(session: str, number: int) -> NamedNode:
    return NamedNode(iri.turn(session, number))


def listed(graphs: Iterable[str]) -> str:
    """For VALUES."""
    return " ".join(str(NamedNode(graph)) for graph in graphs)


def turn_number(turn: str) -> int:
    return int(turn.rpartition("-")[2])


def from_turn(turn: Turn) -> Properties:
    messages = [{"role": m.role, "content": m.blocks, "at": m.at.isoformat()} for m in turn.messages]
    return {
        "type": term("Turn"),
        "session": NamedNode(iri.mint(turn.session)),
        "number": turn.number,
        "parent": turn_node(turn.session, turn.parent) if turn.parent else None,
        "forksAfter": None if (turn.parent or 0) == turn.number - 1 else turn.parent or 0,
        "content": turn.content,
        "messages": to_json(messages),
        "at": turn.at,
        "storedAt": turn.stored_at,
        "model": turn.model,
        "stopReason": turn.stop_reason,
        "lookedUp": [NamedNode(target) for target in turn.looked_up],
        "digest": list(turn.digests),
        **from_summary(turn),
        **_from_usage(turn.usage),
    }


def from_summary(turn: Turn) -> Properties:
    """The part of a turn that the worker rewrites."""
    return {
        "status": turn.status,
        "summary": turn.summary,
        "summarisedBy": turn.summarised_by,
        "pending": turn.pending,
    }


def to_turn(session: str, node: Node) -> Turn:
    parent = iri.parse(node["parent"]).turn if node.get("parent") else None
    if node["status"] == "erased":
        return Turn(session, int(node["number"]), (), node.time("storedAt"), "erased", parent)
    return Turn(
        session=session,
        number=int(node["number"]),
        messages=to_messages(node["messages"]),
        stored_at=node.time("storedAt"),
        status=cast(Status, node["status"]),
        parent=parent,
        summary=node["summary"],
        summarised_by=node["summarisedBy"],
        pending=cast(Work | None, node.get("pending")),
        model=node.get("model"),
        usage=Usage(*(int(node[name]) for name in USAGE)) if node.get(USAGE[0]) else None,
        stop_reason=node.get("stopReason"),
        looked_up=node.all("lookedUp"),
        digests=node.all("digest"),
    )


def to_messages(text: str) -> tuple[Message, ...]:
    return tuple(
        Message(m["role"], tuple(m["content"]), datetime.fromisoformat(m["at"])) for m in json.loads(text)
    )


def from_note(note: Note) -> Properties:
    notebook, claim = iri.parse(note.iri).session, note.claim
    return {
        "type": term("Note"),
        "kind": note.kind,
        "text": note.text,
        "wasDerivedFrom": [NamedNode(source) for source in note.sources],
        "latestSource": NamedNode(note.sources[-1]) if note.sources else None,
        "statedAt": note.stated_at,
        "usedAt": note.used_at,
        "tier": note.tier,
        "why": note.why,
        "expires": note.expires,
        "priority": float(note.priority),
        "subject": entity_node(notebook, claim.subject) if claim else None,
        "relation": claim.relation if claim else None,
        "object": entity_node(notebook, claim.object) if claim else None,
        "claim": to_json(astuple(claim)) if claim else None,
        "tag": list(note.tags),
        "occasions": note.occasions,
        "uses": note.uses,
        "byUser": note.by_user or None,
        "given": note.given or None,
        "promoted": note.promoted or None,
        "supersededBy": NamedNode(note.superseded_by) if note.superseded_by else None,
    }


def to_note(node: Node) -> Note:
    return Note(
        iri=node.iri,
        kind=cast(Kind, node["kind"]),
        text=node["text"],
        sources=tuple(
            sorted(node.all("wasDerivedFrom"), key=lambda source: source == node.get("latestSource"))
        ),
        stated_at=node.time("statedAt"),
        used_at=node.time("usedAt"),
        tier=cast(Tier, node["tier"]),
        why=node["why"],
        expires=node.time("expires") if node.get("expires") else None,
        priority=float(node["priority"]),
        claim=Claim(*json.loads(node["claim"])) if node.get("claim") else None,
        tags=node.all("tag"),
        occasions=int(node["occasions"]),
        uses=int(node["uses"]),
        by_user=bool(node.get("byUser")),
        given=bool(node.get("given")),
        promoted=bool(node.get("promoted")),
        superseded_by=node.get("supersededBy"),
    )


def entity_node(notebook: str, name: str) -> NamedNode:
    return NamedNode(iri.mint(notebook, iri.node("entity", fingerprint(name))))


def from_batch(session: str, batch: Batch) -> Properties:
    return {
        "type": term("Batch"),
        "wasDerivedFrom": [turn_node(session, number) for number in batch.turns],
        "model": batch.model,
        "at": batch.at,
        "error": batch.error,
        **_from_usage(batch.usage),
    }


def from_roll_up(session: str, line: Line) -> Properties:
    """It is derived from the whole range, which its two ends stand for."""
    return {
        "type": term("RollUp"),
        "text": line.text,
        "firstTurn": line.first,
        "lastTurn": line.last,
        "wasDerivedFrom": [turn_node(session, line.first), turn_node(session, line.last)],
    }


def from_frame(frame: Frame) -> str:
    return to_json(asdict(frame))


def to_frame(text: str) -> Frame:
    frame: dict[str, Any] = json.loads(text)
    folds = tuple(tuple(Line(**line) for line in fold) for fold in frame["folds"])
    return Frame(frame["start"], folds, tuple((note, line) for note, line in frame["notes"]))


def _from_usage(usage: Usage | None) -> Properties:
    return dict(zip(USAGE, astuple(usage) if usage else [None] * len(fields(Usage)), strict=True))
