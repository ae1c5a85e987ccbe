"""What the readers of other products' files make of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.transcripts.messages import Entry

OFF_BRANCH = "messages off the current branch"


@dataclass
class Conversation:
    id: str | None = None
    entries: list[Entry] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # how many, by what they are
    branches: bool = False  # a later copy of the file may have left some of these messages behind


def branch(parents: Mapping[str, str | None], tip: str | None) -> list[str]:
    """The path from the root to `tip`."""
    path: dict[str, None] = {}
    while tip is not None and tip in parents and tip not in path:
        path[tip] = None
        tip = parents[tip]
    return list(reversed(path))
