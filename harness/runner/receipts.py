"""What is kept of a request, so that it can be shown later without having been stored whole.

Its figures hold no text, and stay with the turn. All the rest is kept as states, which an erasure drops: each
section's text once for as long as it stays the same, and recalled passages by their addresses.
"""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness import iri
from harness.context.prompt import Prompt
from harness.messages import Json, to_json
from harness.records import Hit
from harness.runner.workspace import Workspace
from harness.store.session import Session

Via = Literal["ask", "rehearsal", "preview", "proxy"]
Receipt = tuple[dict[int, str], dict[str, str]]  # the `figures` and `states` of `Session.write`


class Figures(NamedTuple):
    via: Via
    budget: int
    sections: dict[str, int]
    verbatim: tuple[int, int] = (0, 0)  # as the start and stop of a range
    folded: tuple[int, int] = (0, 0)
    full: int | None = None  # the tokens of the whole history, where a client sent it
    apart: int = 0  # and of that client's system prompt and tools, which are outside the budget
    requests: int = 1  # that the client made in the turn

    @classmethod
    def of(cls, prompt: Prompt, via: Via) -> "Figures":
        verbatim, folded = ((turns.start, turns.stop) for turns in (prompt.verbatim, prompt.folded))
        return cls(via, prompt.budget, prompt.sections, verbatim, folded)

    @classmethod
    def read(cls, *stored: str) -> list["Figures"]:
        """Many are parsed much sooner together than one by one."""
        return [cls(**fields) for fields in json.loads(f"[{','.join(stored)}]")]

    def __str__(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"))


@dataclass(frozen=True)
class Contents:
    texts: dict[str, str] = field(default_factory=dict)  # by section
    recalled: list[Json] = field(default_factory=list)
    left_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, prompt: Prompt) -> "Contents":
        return cls(prompt.texts, [_address(hit) for hit in prompt.recalled], prompt.left_out)


def issue(
    workspace: Workspace, session: Session, number: int, figures: Figures, kept: Contents | None
) -> Receipt:
    states = {}
    if kept:
        keys = {section: iri.node("text", text) for section, text in kept.texts.items() if text}
        before = session.state(_key(number - 1)) or ""  # the texts that it names are stored
        new = (section for section, key in keys.items() if key not in before)
        states = {keys[section]: workspace.masker.text(kept.texts[section]) for section in new}
        states[_key(number)] = to_json([keys, kept.recalled, kept.left_out])
    return {number: str(figures)}, states


def for_prompt(
    workspace: Workspace, session: Session, number: int, prompt: Prompt, via: Via = "ask"
) -> Receipt:
    return issue(workspace, session, number, Figures.of(prompt, via), Contents.of(prompt))


def contents(session: Session, number: int) -> Contents | None:
    if (stored := session.state(_key(number))) is None:
        return None
    keys, recalled, left_out = json.loads(stored)
    return Contents({section: session.state(key) or "" for section, key in keys.items()}, recalled, left_out)


def _key(number: int) -> str:
    return f"request {number}"


def _address(hit: Hit) -> Json:
    """A note or a summary may be reworded later, and so it is quoted."""
    place = [hit.message, hit.offset, len(hit.text)]
    where = {"place": place} if hit.message >= 0 else {"text": hit.text, "speaker": hit.speaker}
    remark = {"outdated": hit.outdated} if hit.outdated else {}
    return {"iri": hit.note or hit.iri, "score": round(hit.score, 3), **where, **remark}
