"""Keeping a user's pinned files and their notebook in step."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.config.schema import Memory
from harness.errors import InputError
from harness.memory import extractive, mirror
from harness.memory.extractive import Point
from harness.memory.noting import Edit
from harness.memory.pinned import Pinned, statement
from harness.records import Kind, Note
from harness.store.notebook import Notebook
from harness.text.masking import Masker
from harness.text.terms import fingerprint


def given(text: str, kind: Kind | None = None) -> Point:
    """A statement that the user made directly, not in a turn."""
    return Point(kind or extractive.kind_of(text), text, by_user=True, claim=extractive.claim_in(text))


@dataclass(frozen=True)
class Pinning:
    notebook: Notebook
    settings: Memory
    masker: Masker
    store: str  # the id of the graph

    def text(self, remark: Callable[[Note], str | None]) -> str:
        """What is in every prompt: the application's rules, then the user's files, marked where outdated."""
        files = self._pinned.files if self.notebook.user else ()
        parts = [*(f"- {rule}" for rule in self.settings.pinned.rules), *(file.read() for file in files)]
        text = self.masker.text("\n".join(filter(None, parts)))
        if outdated := {fingerprint(n.text): n for n in self.notebook.pinned.values() if n.superseded_by}:
            lines = ((line, outdated.get(fingerprint(statement(line)))) for line in text.splitlines())
            kept = ((line, note) for line, note in lines if not (note and note.promoted))
            return "\n".join(f"{line} {remark(note) or ''}" if note else line for line, note in kept)
        return text

    def read_back(self) -> None:
        """Lines added by hand become pinned notes, as of their file's time. Lines removed leave the tier."""
        times = {file: file.changed_at() for file in self._pinned.files} if self.notebook.user else None
        if times == self.notebook.files_read or not times:
            return
        lines = ((line, at) for file, at in times.items() if at for line in file.statements(self.masker.text))
        written = {fingerprint(line): (line, at) for line, at in lines}
        edit = Edit(self.notebook, self.settings)
        removed = [n for n in self.notebook.pinned.values() if not written.pop(fingerprint(n.text), None)]
        for note in removed:  # one that was only ever a line, a slip of the pen perhaps, no longer holds
            by = note.superseded_by if note.sources else self.notebook.iri
            edit.put(
                replace(
                    note, tier="archive", why="removed by hand", promoted=False, occasions=0, superseded_by=by
                )
            )
        edit.do_without([note.iri for note in removed if not note.sources])
        for line, at in written.values():
            note = edit.state(given(line), at)
            edit.put(replace(note, text=line, tier="pinned", why="written by hand"))
        self.notebook.write(edit.notes)
        self.notebook.files_read = times

    def pin(self, note: Note, why: str, *, promoted: bool = False, instead_of: str = "") -> Note:
        """Add its line, unless that would pass the cap. The caller stores the note that is returned."""
        file = self._pinned.file_for(note)
        file.add(note.text, freed=len(instead_of) * (instead_of in file.statements()))
        if instead_of and fingerprint(instead_of) != fingerprint(note.text):
            self._remove(instead_of)
        self.synchronise()
        return replace(note, tier="pinned", why=why, promoted=promoted)

    def unpin(self, note: Note, why: str) -> Note:
        self._remove(note.text)
        self.synchronise()
        return replace(note, tier=note.home, why=why, promoted=False, occasions=0)

    def synchronise(self) -> None:
        mirror.synchronise(self.notebook, self.settings, self.masker, self.store)

    def _remove(self, text: str) -> None:
        for file in self._pinned.files:
            file.remove(text, self.masker.text)

    @property
    def _pinned(self) -> Pinned:
        if self.notebook.user is None:
            raise InputError(
                "Only a user has pinned notes. An application pins its own in memory.pinned.rules."
            )
        return Pinned.of(self.settings, self.notebook.user)
