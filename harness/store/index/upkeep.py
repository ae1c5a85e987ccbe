"""Checking the index's files and making them anew, while other processes use them."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from harness import iri
from harness.errors import StoreError
from harness.files import storing
from harness.pieces import pieces
from harness.scope import Scope
from harness.store.graph import Graph
from harness.store.index import Index
from harness.store.index.file import Damaged, ShelfFile
from harness.store.notebook import Notebook
from harness.store.session import Session
from harness.text.passages import split

_AT_ONCE = 200  # turns
_UNSPOKEN = """SELECT name, turn FROM sessions JOIN (
    SELECT session, turn FROM turns WHERE messages EXCEPT SELECT session, number FROM passages
) ON id = session WHERE name NOT NULL"""
_COUNTS = """SELECT (SELECT count(*) FROM texts), (SELECT coalesce(max(id) + 1, 0) FROM texts),
    (SELECT count(*) FROM passages), (SELECT coalesce(max(id) + 1, 0) FROM passages)"""


def rebuild(index: Index, graph: Graph, notebook: Notebook, advance: Callable[[int], None]) -> None:
    """Call it with the lease "erasure". The old file serves until the new one is whole.

    `advance` hears of each few turns that are done.
    """
    key, drafts = iri.key(notebook.name), index.folder.with_name(f"{index.folder.name}-draft")
    try:
        with closing(ShelfFile(drafts / index.path(key).name)) as draft:
            draft.create(notebook.name)
            for session in graph.sharing(notebook):
                _fill(draft, session, advance)
        with notebook.tenant, storing(index.path(key)):
            ShelfFile(index.path(key)).remove()
            draft.path.replace(index.path(key))
            index.catch_up(notebook)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def is_sound(index: Index, graph: Graph, notebook: Notebook) -> bool:
    """Whether the notebook's file is whole, and has all of its turns once it has caught up."""
    with closing(ShelfFile(index.path(iri.key(notebook.name)))) as file:
        try:
            with notebook.tenant:  # or a file that is being made would pass for a damaged one
                about = file.about()
            if about is None:
                return not any(session.last for session in graph.sharing(notebook))
            if about.notebook != notebook.name or file.rows("PRAGMA quick_check(1)") != [("ok",)]:
                return False
            with notebook.tenant:
                index.catch_up(notebook)
                return bool(file.about()) and _is_complete(file, graph.sharing(notebook))
        except Damaged:
            return False


def remove_others(index: Index, graph: Graph) -> int:
    """Remove the files that belong to no notebook, and count them."""
    keys = {file.name.partition(".")[0] for file in index.folder.glob("*.sqlite3*")}
    keys -= {iri.key(notebook.name) for notebook in graph.notebooks(Scope.reader(None))}
    for key in keys:
        ShelfFile(index.path(key)).remove()
    return len(keys)


def remove_earlier(folder: Path) -> None:
    """This store's indexes other than `folder`: those from before a restore, and what a crash left."""
    _, identity, *_ = folder.name.split("-")
    for other in set(folder.parent.glob(f"index-{identity}*")) - {folder}:
        with storing(other):
            (shutil.rmtree if other.is_dir() else Path.unlink)(other)


def _fill(file: ShelfFile, session: Session, advance: Callable[[int], None]) -> None:
    for numbers in pieces(range(1, session.last + 1), _AT_ONCE):
        try:
            turns = session.turns(numbers)
        except (ValueError, LookupError, TypeError):
            raise StoreError(f"A turn of {session.iri} cannot be read. `harness doctor` names it.") from None
        file.add(session.name, session.id or "", turns)
        advance(len(turns))
    with session.tenant:
        session.unload()


def _is_complete(file: ShelfFile, sessions: list[Session]) -> bool:
    """A turn has passages unless it has no text."""
    named = {session.name: session for session in sessions}
    held = {each.name: (each.turns, each.last) for each in file.sessions() if each.turns}
    if held != {each.name: (each.last, each.last) for each in sessions if each.last}:
        return False
    if len(set(*file.rows(_COUNTS))) > 1:  # each passage has its text, and their numbers have no gaps
        return False
    unspoken = (named[name].turn(number) for name, number in file.rows(_UNSPOKEN))
    return not any(split(message.plain) for turn in unspoken for message in turn.messages)
