"""Restoring a backup into an empty store. Until it is whole, the store is marked and nobody can open it."""

import secrets
import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from harness import iri
from harness.config.schema import Memory
from harness.errors import StoreError
from harness.files import storing
from harness.memory import mirror
from harness.store import census
from harness.store.backups import copying, manifest
from harness.store.backups.manifest import Backup
from harness.store.change import Change
from harness.store.databases import Database
from harness.store.databases.embedded import Embedded
from harness.store.graph import FORMAT, RESTORING
from harness.store.index.upkeep import remove_earlier
from harness.store.notebook import Notebook
from harness.store.opening import open_database, open_peers
from harness.store.peers import Peers
from harness.store.rdf import STORE
from harness.store.tenant import Lock, Tenant
from harness.text.masking import Masker
from harness.upkeep.backing_up import apart


def restore(settings: Memory, folder: Path) -> Backup:
    folder = apart(folder, settings)
    backup, names = manifest.verify(folder)
    with closing(open_peers(settings)) as peers:
        _claim(settings, peers)
        with storing(settings.root / "restoring"):
            _restore_graph(settings, (folder / name for name in names if name.startswith("graph/")))
            for name in (name for name in names if name.startswith("users/")):
                copying.copy_files([folder / name], (settings.root / name).parent)
        with closing(open_database(settings)) as db:
            _share_pinned_files(settings, db, peers)
            edition = secrets.token_hex(4)
            remove_earlier(settings.index_root / f"index-{db.values([STORE], 'id')[0]}-{edition}")
            _configure(db, format=str(FORMAT), edition=edition)
    return backup


def _claim(settings: Memory, peers: Peers) -> None:
    """Mark the store, if it is empty or has only what an earlier attempt left."""
    where, users = settings.l0_graph_endpoint or settings.root, settings.root / "users"
    if not peers.alone():
        raise StoreError(f"The store in {where} is in use. Stop its other processes, and try again.")
    with closing(open_database(settings)) as db:
        (found,) = db.values([STORE], "format")
        if found == RESTORING:
            shutil.rmtree(users, ignore_errors=True)
        elif found not in (None, str(FORMAT)) or census.graphs(db):
            raise StoreError(f"The store in {where} is not empty. Restore into a new one.")
        elif any(path.is_file() for path in users.rglob("*")):
            raise StoreError(f"{users} has users' files. Move it away, or restore into a new store.")
        _configure(db, format=RESTORING)


def _restore_graph(settings: Memory, files: Iterable[Path]) -> None:
    """By way of a copy, since opening a graph writes to its folder."""
    scratch = settings.root / "restoring"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        copying.copy_files(files, scratch / "graph")
        with closing(Embedded(scratch)) as copy:
            _configure(copy, format=RESTORING)
            if settings.l0_graph_endpoint:
                with closing(open_database(settings)) as server:
                    copying.upload(copy, server)
                return
        (settings.root / "graph").rename(scratch / "replaced")
        (scratch / "graph").rename(settings.root / "graph")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _share_pinned_files(settings: Memory, db: Database, peers: Peers) -> None:
    """A server keeps them for the other replicas."""
    lock, masker = Lock(peers), Masker(settings.privacy.patterns, known=settings.privacy.mask)
    (store,) = db.values([STORE], "id")
    for name in census.tenants(db):
        if name.startswith(iri.NOTEBOOK):
            notebook = Notebook(Tenant(name, db, lock, lambda _: None), name, name[1:])
            mirror.synchronise(notebook, settings, masker, store or "")


def _configure(db: Database, **settings: str) -> None:
    change = Change()
    change.set(STORE, settings)
    db.commit(change, None, "", "")
