"""The one place where IRIs are minted and read.

memory:SESSION                      the session, and its named graph
memory:SESSION/block-003            its third turn
memory:SESSION/block-003/result-1   that turn's first tool result
memory:SESSION/blocks-001-040       a roll-up of a range of turns
memory:SESSION/note-KEY             a note; likewise entity-KEY and batch-KEY
memory:~USER                        a user's notebook: the graph of their notes and entities
"""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

from harness.errors import InputError
from harness.messages import mend

SCHEME = "memory:"
NOTEBOOK = "~"
MAX_NAME = 200

_UNSAFE = re.compile(r"[^\w.~-]")
_LOCAL = re.compile(
    r"block-(?P<turn>\d{1,9})(?:/result-(?P<result>\d{1,9}))?"
    r"|blocks-(?P<first>\d{1,9})-(?P<last>\d{1,9})"
    r"|(?P<node>(?:note|entity|batch)-[0-9a-f]+)"
)


@dataclass(frozen=True)
class Address:
    """What an IRI points at. With nothing but `session` set, that is the session itself."""

    session: str
    turn: int | None = None
    result: int | None = None
    span: tuple[int, int] | None = None
    node: str | None = None

    @property
    def iri(self) -> str:
        if self.turn is not None:
            return mint(
                self.session, block(self.turn) if self.result is None else result(self.turn, self.result)
            )
        return mint(self.session, blocks(*self.span) if self.span else self.node or "")


def check_name(name: str, what: str) -> None:
    """Refuse a session's or user's name that could not be shown or typed again."""
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"A {what} name is 1 to {MAX_NAME} printable characters, not {name!r:.80}.")
    if what == "session" and name.startswith(NOTEBOOK):
        raise InputError(f"A session's name cannot start with {NOTEBOOK}, which marks a user's notebook.")


@lru_cache(maxsize=4096)
def mint(session: str, local: str = "") -> str:
    graph = SCHEME + _UNSAFE.sub(lambda unsafe: quote(unsafe[0], safe=""), session)
    return f"{graph}/{local}" if local else graph


@lru_cache(maxsize=4096)
def turn(session: str, number: int) -> str:
    return mint(session, block(number))


def block(number: int) -> str:
    return f"block-{number:03d}"


def blocks(first: int, last: int) -> str:
    return block(first) if first == last else f"blocks-{first:03d}-{last:03d}"


def result(of_turn: int, number: int) -> str:
    return f"{block(of_turn)}/result-{number}"


def node(kind: str, identity: str) -> str:
    """A local name that is the same whenever `identity` is, so that repeats merge."""
    return f"{kind}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"


def session_of(graph: str) -> str:
    """The name in a graph's IRI."""
    return unquote(graph.removeprefix(SCHEME))


def key(name: str) -> str:
    """Stands for a session's or notebook's name where that must not show, or must outlast its erasure."""
    return hashlib.sha256(name.encode()).hexdigest()[:24]


def shorten(iri: str, session: str) -> str:
    """The form that prompts use within `session`."""
    return iri.removeprefix(mint(session) + "/")


def parse(iri: str, within: str | None = None) -> Address:
    """Read a full IRI, or a short one that belongs to the session `within`."""
    if not isinstance(iri, str):
        raise InputError(f"An IRI is a string, not {type(iri).__name__}.")
    return _parse(iri, within)


@lru_cache(maxsize=4096)
def _parse(iri: str, within: str | None) -> Address:
    text = mend(iri).strip().strip("<>[]")
    if text.startswith(SCHEME):
        name, _, local = text.removeprefix(SCHEME).partition("/")
        session: str | None = unquote(name)
    else:
        session, local = within, text
    if session and text.startswith(SCHEME) and not local:
        return Address(session)
    if session and (match := _LOCAL.fullmatch(local)):
        number, nth = (int(match[part]) if match[part] else None for part in ("turn", "result"))
        span = (int(match["first"]), int(match["last"])) if match["first"] else None
        return Address(session, number, nth, span, match["node"])
    example = block(3) if within else mint("SESSION", block(3))
    raise InputError(f"{iri!r:.120} is not a memory IRI. One looks like {example}.")
