"""Who is asking, and so which sessions they may read."""

from dataclasses import dataclass

from harness.iri import check_name


class Login(str):
    """The name of the person at the terminal, who may also open sessions that have no owner."""


@dataclass(frozen=True)
class Scope:
    """A named user sees their sessions. Without a user, only the ownerless `session` is seen."""

    user: str | None = None
    session: str | None = None
    everything: bool = False
    alone: bool = False  # a group sees only itself, though it has an owner

    def __post_init__(self) -> None:
        if self.user is not None:
            check_name(self.user, "user")

    @classmethod
    def reader(cls, user: str | None) -> "Scope":
        """That user or, with none, the program that owns the store."""
        return cls(user, everything=user is None)

    def admits(self, session: str, owner: str | None) -> bool:
        if self.everything:
            return True
        if self.alone:
            return session == self.session
        if owner is not None:
            return owner == self.user
        return isinstance(self.user, Login) or (self.user is None and session == self.session)
