"""What an import is asked, and what it answers."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    session: str | None
    user: str | None
    everyone: bool
    use_model: bool

    def name(self, own: str, *, alone: bool) -> str:
        """The session that was asked for names a lone conversation, and is a prefix for several."""
        return own if not self.session else self.session if alone else f"{self.session}-{own}"


@dataclass
class Imported:
    file: str
    session: str | None  # None for the rest of the file: a user's notes, and what went to no session
    messages: int = 0  # in the file
    turns: int = 0  # in the file
    added: int = 0  # turns that the session did not have
    notes: int = 0  # that were added or brought up to date
    skipped: Counter[str] = field(default_factory=Counter)  # how many, by what they are
