"""The store as a whole: its format, its sessions and who may open them."""

import secrets
import threading
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from pyoxigraph import DefaultGraph, NamedNode

from harness import iri
from harness.errors import AccessError, StoreError
from harness.scope import Login, Scope
from harness.store.database import Change, Database
from harness.store.rdf import term
from harness.store.session import Session
from harness.store.sparql import Sandbox

FORMAT = 1

_STORE = "urn:harness:store"
_KEPT_WARM = 256


class Graph:
    """Hold `lock` around any sequence of calls on it and its sessions that must see one state."""

    def __init__(self, root: Path) -> None:
        self.lock = threading.RLock()
        self._db = Database(root / "graph")
        self._sandbox = Sandbox(self._db, root / "snapshot")
        self._sessions = WeakValueDictionary[str, Session]()  # one object a session, while any is in use
        self._warm: dict[str, Session] = {}
        if self.setting("format") is None:
            self.configure(format=str(FORMAT), id=secrets.token_hex(8))
        if (found := self.setting("format")) != str(FORMAT):
            self._db.close()
            raise StoreError(f"The store in {root} has format {found}, not {FORMAT}. Upgrade harness.")

    def setting(self, name: str) -> str | None:
        return self._db.value(DefaultGraph(), _STORE, name)

    def configure(self, **settings: str) -> None:
        change = Change(DefaultGraph())
        change.set(_STORE, settings)
        with self.lock:
            self._db.commit(change)

    def find(self, name: str, scope: Scope) -> Session | None:
        """The session, if it exists and `scope` may read it."""
        session = self._load(name)
        return session if session and scope.admits(name, session.owner) else None

    def enter(self, name: str, user: str | None, *, create: bool) -> Session:
        """The session that `user` speaks in. A new one is stored only with `create`."""
        iri.check_name(name, "session")
        scope = Scope(user, name)
        with self.lock:
            if (session := self._load(name)) is None:
                session = Session(self._db, name, None if user is None else str(user))
                if not create:
                    return session
                session.create()
                self._keep(session)
        if not scope.admits(name, session.owner):
            owner = "has no owner, so it is opened without a user" if session.owner is None else ""
            raise AccessError(
                f"Session {name!r} {owner or 'belongs to another user'}. Choose another session or user."
            )
        return session

    def sessions(self, scope: Scope) -> list[Session]:
        if scope.everything or isinstance(scope.user, Login):
            graphs = self._db.subjects(None, "type", term("Session"))
        elif scope.user is not None:
            graphs = self._db.subjects(None, "owner", scope.user)
        else:
            graphs = [iri.mint(scope.session)] if scope.session else []
        names = sorted(iri.parse(graph).session for graph in graphs)
        return [session for name in names if (session := self.find(name, scope))]

    def unfinished(self) -> list[Session]:
        """For the worker, which serves everyone: the sessions in which it has work left."""
        names = {iri.parse(turn).session for turn in self._db.subjects(None, "pending")}
        return [session for name in sorted(names) if (session := self._load(name))]

    def sparql(self, query: str, scope: Scope, timeout: float) -> list[dict[str, Any]]:
        graphs = None if scope.everything else [session.iri for session in self.sessions(scope)]
        return self._sandbox.run(query, graphs, timeout)

    def settle(self) -> None:
        self._db.settle()

    def close(self) -> None:
        self._sandbox.close()
        with self.lock:
            self._db.close()

    def _load(self, name: str) -> Session | None:
        with self.lock:
            if (session := self._sessions.get(name)) is None:
                node = self._db.node(NamedNode(iri.mint(name)), iri.mint(name))
                if not node:
                    return None
                session = Session(self._db, name, node.get("owner"))
            return self._keep(session)

    def _keep(self, session: Session) -> Session:
        self._warm.pop(session.name, None)
        self._warm[session.name] = self._sessions[session.name] = session
        if len(self._warm) > _KEPT_WARM:
            del self._warm[next(iter(self._warm))]
        return session
