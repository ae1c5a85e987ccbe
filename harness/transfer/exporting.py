"""Exporting a session, a user's memory or the whole store."""

import json
import os
import threading
from collections.abc import Iterator
from typing import IO, cast

from harness import iri
from harness.errors import InputError
from harness.files import as_path, replacing
from harness.memory.pinned import Pinned
from harness.records import Note
from harness.runner import reading
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.transcripts import archive, linked_data, markdown
from harness.transcripts.archive import Header, PinnedText
from harness.transcripts.contents import Contents

_SUFFIXES = {"jsonl": ".jsonl", "markdown": ".md", "trig": ".trig", "nquads": ".nq", "jsonld": ".jsonld"}


def export(contents: Contents, to: str | os.PathLike[str] | IO[bytes], format: str | None) -> None:
    path = None if hasattr(to, "write") else as_path(to)
    suffix = _SUFFIXES.get(str(format)) if format else (path and path.suffix.lower()) or ".jsonl"
    if suffix is None or suffix not in _SUFFIXES.values():
        known = ", ".join(f"{name} ({ending})" for name, ending in _SUFFIXES.items())
        raise InputError(f"{format or suffix} is not a format of export. Choose one of {known}.")
    if path is None:
        return _write(contents, cast(IO[bytes], to), suffix)
    try:
        special = path.exists() and not path.is_file()  # such as a pipe, or /dev/stdout
        draft = path.resolve().parent / f".{os.getpid()}.{threading.get_ident()}.export"
        with path.open("wb") if special else replacing(path, draft) as file:
            return _write(contents, file, suffix)
    except OSError as error:
        raise InputError(f"Cannot write {to}: {error.strerror or error}.") from None


def select(workspace: Workspace, name: str | None, scope: Scope) -> Contents:
    """All that `scope` may read, or one session of that with the notes that came from it."""
    if name is not None:
        iri.check_name(name, "session")
    graph, context = workspace.graph, workspace.config.context
    with workspace.lock:
        sessions = graph.sessions(scope) if name is None else [reading.find(workspace, name, scope)]
        notebooks = [*graph.notebooks(scope)] if name is None else [sessions[0].notebook]
        if name is None and scope.user:  # who may have nothing but files
            notebooks.append(graph.notebook(scope.user))
        notes, pinned = list[Note](), list[PinnedText]()
        for notebook in dict.fromkeys(notebooks):
            held = sorted(notebook.catalogue.notes.values(), key=lambda note: note.iri)
            if notebook.user and name is not None:
                held = [note for note in held if name in (iri.parse(each).session for each in note.sources)]
            if notebook.user:
                workspace.pinning(notebook)  # which brings the files up to date
                pinned += _pinned(workspace, notebook.user, None if name is None else held)
            notes += held
        ratios = json.loads(graph.setting("tokenRatios") or "{}")
    salt = graph.salt if scope.everything and name is None else None
    header = Header(context.iri_field, context.summary_field, ratios, salt=salt)
    return Contents(graph, header, sessions, notes, pinned)


def _pinned(workspace: Workspace, user: str, only: list[Note] | None) -> Iterator[PinnedText]:
    """The user's two files, or `only` the lines of these notes."""
    pinned = Pinned.of(workspace.config.memory, user)
    for file in pinned.files:
        lines = (f"- {n.text}" for n in only or () if n.tier == "pinned" and pinned.file_for(n) is file)
        if text := workspace.masker.text(file.read()) if only is None else "\n".join(lines):
            yield PinnedText(user, "USER.md" if file is pinned.user else "MEMORY.md", text)


def _write(contents: Contents, file: IO[bytes], suffix: str) -> None:
    if suffix in linked_data.FORMATS:
        linked_data.write(contents.quads(), file, suffix)
    else:
        write = markdown.write if suffix == ".md" else archive.write
        file.writelines(text.encode() for text in write(contents.records()))
