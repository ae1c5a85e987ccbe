"""Making a backup while other processes go on writing."""

import os
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from harness import iri
from harness.config.schema import Memory
from harness.errors import InputError, StoreError
from harness.files import replace_file
from harness.memory import pinned
from harness.runner.workspace import Workspace
from harness.store import census
from harness.store.backups import copying, manifest
from harness.store.backups.manifest import Backup
from harness.store.databases.embedded import Embedded
from harness.store.rdf import PINNED

_TRIES = 5


class _File(NamedTuple):
    data: bytes
    changed_at: float  # which dates the lines that were added by hand


def back_up(workspace: Workspace, folder: Path) -> Backup:
    settings = workspace.config.memory
    folder = apart(folder, settings)
    if not (census.graphs(workspace.graph.db) or any(settings.root.glob("users/*/*.md"))):
        where = settings.l0_graph_endpoint or settings.root
        raise StoreError(f"The store in {where} is empty, so nothing was backed up. Check the config.")
    with workspace.erasures.postponed(), manifest.writing(folder):
        at = datetime.now(UTC)
        files = (_from_server if settings.l0_graph_endpoint else _from_folder)(workspace, folder)
        for name, file in files.items():
            replace_file(folder / name, file.data)
            os.utime(folder / name, (file.changed_at, file.changed_at))
        return manifest.seal(folder, at)


def apart(folder: Path, settings: Memory) -> Path:
    """The backup's real path, if neither it nor the store can harm the other."""
    try:
        folder = folder.expanduser().resolve()
    except (ValueError, RuntimeError, OSError):
        raise InputError(f"{str(folder)!r:.200} cannot be the name of a folder.") from None
    if os.path.isfile(folder):  # noqa: PTH113  # which never raises
        raise InputError(f"{folder} is a file, and a backup is a folder.")
    for own in (settings.root.resolve(), settings.index_root.resolve()):
        if folder.is_relative_to(own) or own.is_relative_to(folder):
            raise InputError(f"{folder} overlaps the store's folder {own}. Keep a backup apart from it.")
    return folder


def _from_folder(workspace: Workspace, folder: Path) -> dict[Path, _File]:
    """The pinned files belong with the snapshot if they were the same before and after it."""
    root = workspace.config.memory.root
    after = _pinned_files(root, root.glob("users/*"))
    for _ in range(_TRIES):
        with copying.snapshot(workspace.graph, root) as snapshot:
            before, after = after, _pinned_files(root, root.glob("users/*"))
            if before == after:
                copying.copy_files(snapshot.iterdir(), folder / "graph")
                return after
    raise StoreError(f"The pinned files in {root / 'users'} keep changing. Try again.")


def _from_server(workspace: Workspace, folder: Path) -> dict[Path, _File]:
    graph, settings = workspace.graph, workspace.config.memory
    files = _pinned_files(settings.root, settings.root.glob("users/*"))  # some users have nothing else yet
    with closing(Embedded(folder)) as target:
        for name in census.tenants(graph.db):
            copy = copying.TenantCopy(graph.db, tenant := graph.tenant(name), target)
            copy.begin()
            with tenant:
                if name.startswith(iri.NOTEBOOK):
                    workspace.pinning(graph.notebook(name[1:]))  # which brings the files up to date
                    files |= _pinned_files(settings.root, [pinned.folder(settings, name[1:])])
                copy.finish()
        copying.copy_settings(graph.db, target)
    return files


def _pinned_files(root: Path, homes: Iterable[Path]) -> dict[Path, _File]:
    files = {}
    for path in (home / name for home in homes for name in PINNED):
        try:
            files[path.relative_to(root)] = _File(path.read_bytes(), path.stat().st_mtime)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
    return files
