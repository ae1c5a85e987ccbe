"""A user's MEMORY.md and USER.md. They are the user's files: we only add or remove a line at a time."""

import hashlib
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from harness.config.schema import Memory
from harness.errors import InputError
from harness.files import read_text, replace_file, storing
from harness.records import Note
from harness.text.terms import fingerprint

_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+")

log = logging.getLogger("harness")
_reported: set[tuple[Path, int]] = set()


def folder(settings: Memory, user: str) -> Path:
    """Two names never share one, even where the file system ignores case."""
    if not re.fullmatch(r"[a-z0-9_-]{1,64}", user):
        user = re.sub(r"\W", "_", user)[:32] + "+" + hashlib.sha256(user.encode()).hexdigest()[:16]
    return settings.root / "users" / user


@dataclass(frozen=True)
class PinnedFile:
    path: Path
    cap: int  # characters
    setting: str

    def read(self) -> str:
        """All of it, even past the cap, which is then reported."""
        text = read_text(self.path).strip() if self.path.exists() else ""
        if len(text) > self.cap and (self.path, len(text)) not in _reported:
            _reported.add((self.path, len(text)))
            log.warning("%s Nothing was cut.", self._too_long(len(text), "has"))
        return text

    def statements(self, mask: Callable[[str], str] = str) -> list[str]:
        return statements_in(mask(self.read()))

    def changed_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC) if self.path.exists() else None

    def add(self, text: str, freed: int = 0) -> None:
        """`freed` characters are about to be removed."""
        if fingerprint(text) in map(fingerprint, self.statements()):
            return
        if (size := len(f"{self.read()}\n- {text}".strip()) - freed) > self.cap:
            raise InputError(self._too_long(size, "would have"))
        with storing(self.path), self.path.open("a+b") as file:
            file.seek(0)
            before = file.read()
            ending = b"\r\n" if b"\r\n" in before else b"\n"
            file.write((b"" if before[-1:] in b"\n" else ending) + f"- {text}".encode() + ending)

    def remove(self, text: str, mask: Callable[[str], str]) -> None:
        """By the byte, so that the rest stays as it is, and an erasure never fails on a file's encoding."""
        with storing(self.path):
            lines = self.path.read_bytes().splitlines(keepends=True) if self.path.exists() else []
        known_as = (fingerprint(mask(statement(line.decode("utf-8-sig", "replace")))) for line in lines)
        kept = [line for line, known in zip(lines, known_as, strict=True) if known != fingerprint(text)]
        if kept != lines:
            replace_file(self.path, b"".join(kept))

    def _too_long(self, size: int, verb: str) -> str:
        return (
            f"{self.path} {verb} {size:,} characters, and its cap is {self.cap:,}. "
            f"Remove a line, or raise memory.pinned.{self.setting}."
        )


@dataclass(frozen=True)
class Pinned:
    memory: PinnedFile
    user: PinnedFile

    @classmethod
    def of(cls, settings: Memory, user: str) -> "Pinned":
        home, caps = folder(settings, user), settings.pinned
        return cls(
            PinnedFile(home / "MEMORY.md", caps.memory_characters, "memory_characters"),
            PinnedFile(home / "USER.md", caps.user_characters, "user_characters"),
        )

    @property
    def files(self) -> tuple[PinnedFile, PinnedFile]:
        return self.memory, self.user

    def file_for(self, note: Note) -> PinnedFile:
        return self.user if note.personal else self.memory


def statements_in(text: str) -> list[str]:
    lines = (statement(line) for line in text.splitlines() if not line.lstrip().startswith("#"))
    return [line for line in lines if any(map(str.isalnum, line))]


def statement(line: str) -> str:
    bullet = _BULLET.match(line)
    return line[bullet.end() if bullet else 0 :].strip()
