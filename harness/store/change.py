"""Writes as plain data, which can be sent to another process or turned into a SPARQL update.

A node lives in the named graph that its IRI starts with.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad

from harness.iri import SCHEME
from harness.store.rdf import PREFIXES, Properties, Value, term

Term = tuple[str, str]  # its text, and the local name of its XSD type, which is empty for an IRI
Fact = tuple[str, str, Term]  # a subject, the local name of a property, and its value

_TYPES = {bool: "boolean", int: "integer", float: "double"}


@dataclass
class Change:
    """Writes that happen together or not at all. Making one twice is the same as making it once."""

    cleared: list[tuple[str, str | None, Term | None]] = field(default_factory=list)
    added: list[Fact] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # whole graphs
    news: list[str] | None = field(default_factory=list)  # what others must read again; None is everything

    def __bool__(self) -> bool:
        return bool(self.cleared or self.added or self.dropped)

    def add(self, subject: str, properties: Properties) -> None:
        for name, value in properties.items():
            values = value if isinstance(value, list) else [] if value is None else [value]
            self.added += [(subject, name, plain(each)) for each in values]

    def set(self, subject: str, properties: Properties) -> None:
        """Like `add`, but in place of the values that these properties had."""
        self.cleared += [(subject, name, None) for name in properties]
        self.add(subject, properties)

    def remove(self, subject: str, name: str | None = None, value: Value | None = None) -> None:
        """A whole node, or one property of it, or one value of that."""
        self.cleared.append((subject, name, None if value is None else plain(value)))

    def announce(self, news: Iterable[str]) -> None:
        if self.news is not None:
            self.news += news


def plain(value: Value) -> Term:
    if isinstance(value, str):
        return value, "string"
    if isinstance(value, NamedNode):
        return value.value, ""
    if isinstance(value, datetime):
        return value.isoformat(), "dateTime"
    return str(value).lower(), _TYPES[type(value)]


def from_term(value: object) -> Term:
    if isinstance(value, Literal):
        return value.value, value.datatype.value.removeprefix(PREFIXES["xsd"])
    assert isinstance(value, NamedNode)
    return value.value, ""


def to_term(value: Sequence[str]) -> NamedNode | Literal:
    text, kind = value
    return (
        Literal(text) if kind == "string" else Literal(text, datatype=_xsd(kind)) if kind else NamedNode(text)
    )


def to_quad(fact: Fact) -> Quad:
    subject, name, value = fact
    node, graph = place(subject)
    return Quad(node, term(name), to_term(value), graph)


@lru_cache(maxsize=256)
def place(subject: str) -> tuple[NamedNode, NamedNode | DefaultGraph]:
    """The node and its graph. The store's own settings are in the default one."""
    graph = NamedNode(subject.partition("/")[0]) if subject.startswith(SCHEME) else DefaultGraph()
    return NamedNode(subject), graph


@cache
def _xsd(kind: str) -> NamedNode:
    return NamedNode(PREFIXES["xsd"] + kind)
