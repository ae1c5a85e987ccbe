"""Keeping a user's pinned files and their notebook in step."""

from dataclasses import dataclass, replace
from datetime import datetime

from harness.config.schema import Memory
from harness.errors import InputError
from harness.memory import extractive
from harness.memory.extractive import Point
from harness.memory.noting import Edit
from harness.memory.pinned import Pinned
from harness.records import Kind, Note, Tier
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

    def text(self) -> str:
        """What is in every prompt: the application's rules, then the user's two files."""
        files = Pinned.of(self.settings, self.notebook.user).files if self.notebook.user else ()
        parts = [*(f"- {rule}" for rule in self.settings.pinned.rules), *(file.read() for file in files)]
        return self.masker.text("\n".join(filter(None, parts)))

    def read_back(self, now: datetime) -> None:
        """Lines added by hand become pinned notes, and notes whose lines were removed go to the archive."""
        if self.notebook.user is None:
            return
        lines = (self.masker.text(line) for file in self._pinned.files for line in file.statements())
        written = {fingerprint(line): line for line in lines}
        edit = Edit(self.notebook, self.settings)
        for note in self.notebook.pinned():
            if written.pop(fingerprint(note.text), None) is None:
                edit.put(replace(note, tier="archive", why="removed by hand", promoted=False, occasions=0))
        for line in written.values():
            note = edit.state(given(line), now)
            edit.put(replace(note, text=line, tier="pinned", why="written by hand"))
        if edit.notes:
            self.notebook.write(edit.notes)

    def pin(self, note: Note, why: str, *, promoted: bool = False, instead_of: str = "") -> Note:
        """Add its line, unless that would pass the cap. The caller stores the note that is returned."""
        file = self._pinned.file_for(note)
        file.add(note.text, freed=len(instead_of) * (instead_of in file.statements()))
        if instead_of and fingerprint(instead_of) != fingerprint(note.text):
            self._remove(instead_of)
        return replace(note, tier="pinned", why=why, promoted=promoted)

    def unpin(self, note: Note, why: str) -> Note:
        self._remove(note.text)
        tier: Tier = "archive" if note.superseded_by else "blackboard" if note.kind == "rule" else "long-term"
        return replace(note, tier=tier, why=why, promoted=False, occasions=0)

    def _remove(self, text: str) -> None:
        for file in self._pinned.files:
            file.remove(text, read=self.masker.text)

    @property
    def _pinned(self) -> Pinned:
        if self.notebook.user is None:
            raise InputError(
                "Only a user has pinned notes. An application pins its own in memory.pinned.rules."
            )
        return Pinned.of(self.settings, self.notebook.user)
