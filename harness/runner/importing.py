"""Importing a transcript file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.runner.recording import record
from harness.runner.workspace import Workspace
from harness.transcripts import files


@dataclass(frozen=True)
class Imported:
    session: str
    messages: int  # in the file
    turns: int  # in the file
    added: int  # turns that the session did not have


def import_file(
    workspace: Workspace,
    path: Path,
    session: str | None,
    user: str | None,
    use_model: bool,
    progress: Callable[[int, int], None] | None,
) -> list[Imported]:
    conversations = files.read(path, session)
    # Entering them all first means that a session of someone else's stops the import before it starts.
    before = {name: workspace.graph.enter(name, user, create=False).last for name in conversations}
    done, total = 0, sum(map(len, conversations.values()))

    def advance(messages: int) -> None:
        nonlocal done
        done += messages
        if progress:
            progress(done, total)

    imported = []
    for name, entries in conversations.items():
        turns = record(workspace, name, entries, user, whole=True, use_model=use_model, progress=advance)
        added = workspace.graph.enter(name, user, create=False).last - before[name]
        imported.append(Imported(name, len(entries), len(turns), added))
    return imported
