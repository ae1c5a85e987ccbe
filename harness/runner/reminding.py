"""Environment notes, which come into view when the tool that they concern is called."""

from collections.abc import Iterable

from harness.context.quoting import one_line, quote
from harness.messages import Block
from harness.records import Note
from harness.runner.view import View
from harness.runner.workspace import Workspace
from harness.store.session import Session
from harness.text.terms import subject_terms

MOST = 3


def concerning(view: View, calls: Iterable[Block]) -> list[Note]:
    """A note concerns a call if its text or tags have the tool's name, or the first word of an argument."""
    catalogue, found = view.notebook.catalogue, set[str]()
    for call in calls:
        commands = (value.split(maxsplit=1)[0] for value in call["input"].values() if _is_command(value))
        for terms in filter(None, map(subject_terms, (call["name"], *commands))):
            found |= catalogue.by_term.get(terms[0], set())
    notes = (catalogue.notes[note] for note in sorted(found))
    current = (note for note in notes if note.kind == "environment" and note.tier == "long-term")
    return sorted(filter(view.shows_note, current), key=lambda note: note.stated_at)[-MOST:]


def reminded(workspace: Workspace, session: Session, call: Block, result: Block, told: set[str]) -> Block:
    """The result as it is sent, with the notes on its call that are not in `told`, which it adds to."""
    with workspace.lock:
        notes = [
            note for note in concerning(View(workspace, session.notebook), [call]) if note.iri not in told
        ]
    if not notes:
        return result
    told.update(note.iri for note in notes)
    lines = (f"environment: {one_line(note.text)}" for note in notes)
    return result | {
        "content": f"{result['content']}\n{quote('notes', workspace.wording.say('notes'), *lines)}"
    }


def _is_command(value: object) -> bool:
    return isinstance(value, str) and len(value) < 2000 and bool(value.strip())
