"""The things that are stored and handed back: turns, notes, passages and the state of a prompt's start."""

from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Literal, Self

from harness import iri
from harness.messages import Message

Status = Literal["open", "complete", "failed", "erased"]
Work = Literal["model", "extractive"]
Kind = Literal["decision", "rule", "preference", "fact", "task", "environment", "experience"]
Tier = Literal["pinned", "blackboard", "long-term", "archive"]

USER = "user"  # the subject of what the user says of themselves


@dataclass(frozen=True)
class Usage:
    """Tokens as the provider reported them."""

    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*(a - b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Turn:
    """A user's message and all that answered it."""

    session: str
    number: int
    messages: tuple[Message, ...]
    stored_at: datetime
    status: Status = "complete"
    parent: int | None = None  # the turn before it, which after a rewind does not have the number before
    summary: str = ""
    summarised_by: str = "extractive"
    pending: Work | None = None  # what the worker still owes this turn
    model: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None
    looked_up: tuple[str, ...] = ()
    digests: tuple[str, ...] = ()  # by which its messages are known when a transcript comes again

    @property
    def iri(self) -> str:
        return iri.turn(self.session, self.number)

    @property
    def at(self) -> datetime:
        return self.messages[0].at

    @property
    def content(self) -> str:
        return "\n\n".join(f"{message.speaker.title()}: {message.plain}" for message in self.messages)

    def said_by(self, role: str) -> str:
        return "\n\n".join(text for m in self.messages if m.role == role and (text := m.text))


@dataclass(frozen=True)
class Claim:
    """What a statement says of something: Ana, leads, Atlas."""

    subject: str
    relation: str
    object: str
    sole: bool  # the subject has one such value at a time, so a newer claim replaces this one
    denied: bool = False  # it ends the claim that has the same three parts


@dataclass(frozen=True)
class Note:
    """One short statement, learnt from the turns named in `sources` or given directly."""

    iri: str
    kind: Kind
    text: str
    sources: tuple[str, ...]
    stated_at: datetime  # the last time
    used_at: datetime
    tier: Tier
    why: str  # it is in that tier
    expires: datetime | None  # when it leaves the blackboard; None if it stands until withdrawn
    priority: float
    by_user: bool = False  # the user's own words, not a model's
    given: bool = False  # with `remember`, or by hand in a pinned file, and so not owed to its sources
    claim: Claim | None = None
    tags: tuple[str, ...] = ()
    occasions: int = 0  # on which the user stated it
    uses: int = 0
    promoted: bool = False  # pinned by review, and so review may unpin it
    superseded_by: str | None = None  # a newer note; or the turn, or the user's notebook, that withdrew it

    def live(self, now: datetime) -> bool:
        return self.tier == "blackboard" and (self.expires is None or self.expires > now)

    @property
    def withdrawn(self) -> bool:
        """Taken back, with nothing in its place."""
        return self.superseded_by is not None and iri.parse(self.superseded_by).node is None

    @property
    def home(self) -> Tier:
        """Its tier when nothing holds it in another."""
        return "archive" if self.superseded_by else "blackboard" if self.kind == "rule" else "long-term"

    @property
    def personal(self) -> bool:
        """Whether it is about the user, and not their project or the world."""
        return (
            self.claim.subject == USER
            if self.claim and self.kind != "rule"
            else self.kind in ("rule", "preference")
        )

    @property
    def source(self) -> str:
        """Where to read more."""
        return self.sources[-1] if self.sources else self.iri


@dataclass(frozen=True)
class Batch:
    """One model call of the worker's: which turns, at what cost, and what went wrong if anything did."""

    turns: tuple[int, ...]
    model: str
    at: datetime
    usage: Usage
    error: str | None


@dataclass(frozen=True)
class Hit:
    """A stretch of stored text that matches a query."""

    session: str
    turn: int
    speaker: str
    at: datetime
    text: str
    tokens: int  # by tiktoken
    score: float
    message: int = 0  # the position of its message in the turn
    offset: int = 0  # and its own in that message, in characters
    note: str | None = None  # its IRI, if the text is a note's; `turn` is then its source, or 0
    outdated: str | None = None  # a remark on what holds now, in place of something that it states

    @property
    def iri(self) -> str:
        return iri.turn(self.session, self.turn) if self.turn else self.note or ""


Offer = tuple[Hit, ...]  # passages of one message that are recalled together or not at all


@dataclass(frozen=True)
class Line:
    """A line of the history: one turn's summary, or the roll-up of a range."""

    first: int
    last: int
    text: str


@dataclass(frozen=True)
class Frame:
    """The start of a session's prompt, kept as it was sent so that the provider's cache stays warm."""

    start: int = 1  # the first turn that is still verbatim
    folds: tuple[tuple[Line, ...], ...] = ()  # the lines before it, in the groups in which they were added
    notes: tuple[tuple[str, str], ...] = ()  # the IRI and line of each note in the dynamic system section

    @property
    def lines(self) -> list[Line]:
        return [line for fold in self.folds for line in fold]


@dataclass(frozen=True)
class SessionInfo:
    name: str
    owner: str | None
    group: bool
    turns: int
    last_at: datetime | None
    pending: int  # turns that the worker has yet to reach
    usage: Usage  # the conversation's
    worker_usage: Usage
    worker_failures: int
    last_failure: str | None
