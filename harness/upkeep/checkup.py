"""The doctor's checks of the store. They can run beside other processes."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from stat import S_IWOTH, S_IXGRP, S_IXOTH
from typing import Literal, TypeVar

from harness.config import Config
from harness.config.schema import Memory
from harness.errors import BudgetError, HarnessError, StoreError
from harness.runner import prompting
from harness.runner.erasures import PATIENCE
from harness.runner.workspace import Workspace, moment
from harness.scope import Scope
from harness.store import audit
from harness.store.opening import open_database, open_peers
from harness.store.rdf import STORE
from harness.upkeep import reindexing

T = TypeVar("T")


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str


def examine(config: Config) -> Iterator[Check]:
    memory = config.memory
    servers = [_try("server", _server, memory)] if memory.l0_graph_endpoint else []
    servers += [_try("redis", _redis, memory)] if memory.redis_url else []
    yield from servers
    if down := [check.name for check in servers if check.outcome == "failed"]:
        yield Check("store", "skipped", f"needs the {down[0]}")
        return
    try:
        workspace = Workspace(replace(config, models=replace(config.models, embedding="none")))
    except HarnessError as error:
        yield Check("store", "failed", str(error))
        return
    with closing(workspace):
        yield _try("privacy", _privacy, workspace)
        yield (erasures := _try("erasures", _erasures, workspace))
        yield (graph := _try("graph", _graph, workspace))
        for name, check in (("index", _index), ("store", _store)):
            if failed := [each.name for each in (erasures, graph) if each.outcome == "failed"]:
                yield Check(name, "skipped", f"needs the {failed[0]}")
            else:
                yield _try(name, check, workspace)


def _try(name: str, check: Callable[[T], str], subject: T) -> Check:
    try:
        return Check(name, "ok", check(subject))
    except HarnessError as error:
        return Check("config" if isinstance(error, BudgetError) else name, "failed", str(error))


def _server(settings: Memory) -> str:
    with closing(open_database(settings)) as db:
        db.values([STORE], "format")
    return settings.l0_graph_endpoint


def _redis(settings: Memory) -> str:
    with closing(open_peers(settings)) as peers:
        peers.check()
    return settings.redis_url


def _privacy(workspace: Workspace) -> str:
    """A folder is out of others' reach if they cannot enter it, or the one that it is in."""
    root = workspace.config.memory.root
    if os.name != "posix":
        return "left to the system's access lists"
    if root.stat().st_mode & S_IWOTH:
        raise StoreError(f"Other accounts can write in {root}. Run: chmod 700 {root}")
    for folder in (root / "graph", root / "users", root / "run", workspace.index_folder):
        above = [each for each in folder.parents if each.is_relative_to(root)]
        if folder.exists() and all(each.stat().st_mode & (S_IXGRP | S_IXOTH) for each in (folder, *above)):
            raise StoreError(f"Other accounts can read in {folder}. Run: chmod 700 {folder}")
    return "no other account can read the store's files"


def _erasures(workspace: Workspace) -> str:
    """One that a crash left is finished now."""
    workspace.erasures.wait(PATIENCE)
    try:
        workspace.erasures.catch_up()
    except HarnessError as error:
        raise StoreError(f"An erasure is unfinished. {error}") from None
    return "another process is at work on one" if workspace.graph.setting("erasing") else "none is unfinished"


def _graph(workspace: Workspace) -> str:
    if faults := list(islice(audit.faults(workspace.graph), audit.FEW + 1)):
        more = "; and more" * (len(faults) > audit.FEW)
        raise StoreError(f"{'; '.join(map(str, faults[: audit.FEW]))}{more}.")
    return "every turn can be read, and every IRI and source resolves"


def _index(workspace: Workspace) -> str:
    rebuilt = reindexing.repair(workspace)
    return (
        f"files that were missing or damaged, and are rebuilt: {rebuilt:,}"
        if rebuilt
        else "sound and complete"
    )


def _store(workspace: Workspace) -> str:
    sessions = workspace.graph.sessions(Scope.reader(None))
    turns = sum(session.last for session in sessions)
    waiting = sum(len(session.waiting) for session in sessions)
    # A first prompt shows whether the budget has room for the part that cannot be cut.
    prompting.preview(workspace, os.urandom(8).hex(), "Hi", None, moment(None))
    held = f"{len(sessions):,} sessions, {turns:,} turns, {waiting:,} waiting for the worker"
    return f"{workspace.config.memory.root}: {held}"
