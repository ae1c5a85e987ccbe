"""The store as a whole: its format, its sessions and notebooks, and who may open them."""

import secrets
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from harness import iri
from harness.errors import AccessError, InputError, StoreError
from harness.scope import Login, Scope
from harness.store.database import Change, Database
from harness.store.dump import Dump
from harness.store.erasure import Eraser
from harness.store.notebook import Notebook
from harness.store.rdf import Node, term
from harness.store.session import Session
from harness.store.sparql import Asked, Sandbox
from harness.store.survey import Survey

FORMAT = 1

STORE = "urn:harness:store"
_KEPT_WARM = 256


class Graph:
    """Hold `lock` around any sequence of calls on it and its sessions that must see one state."""

    def __init__(self, root: Path) -> None:
        self.lock = threading.RLock()
        self._db = Database(root)
        self._sandbox = Sandbox(self._db, root / "snapshot")
        self.eraser = Eraser(self._db, self._sandbox)
        self.dump = Dump(self._db)
        self.survey = Survey(self._db)
        # One object each, for as long as any is in use.
        self._sessions = WeakValueDictionary[str, Session]()
        self._notebooks = WeakValueDictionary[str, Notebook]()
        self._warm: dict[str, Session] = {}
        if self.setting("format") is None:
            self.configure(
                format=str(FORMAT), id=secrets.token_hex(8), reviewedAt=datetime.now(UTC).isoformat()
            )
        if (found := self.setting("format")) != str(FORMAT):
            self._db.close()
            raise StoreError(f"The store in {root} has format {found}, not {FORMAT}. Upgrade harness.")

    def setting(self, name: str) -> str | None:
        with self.lock:
            return self._db.value(STORE, name)

    def configure(self, **settings: str | None) -> None:
        change = Change()
        change.set(STORE, settings)
        with self.lock:
            self._db.commit(change)

    def find(self, name: str, scope: Scope) -> Session | None:
        """The session, if it exists and `scope` may read it."""
        session = self._load(name)
        return session if session and scope.admits(name, session.owner) else None

    def find_notebook(self, name: str, scope: Scope) -> Notebook | None:
        """The notebook whose IRIs have this name: a user's, or a session's own."""
        if name.startswith(iri.NOTEBOOK) and (user := name.removeprefix(iri.NOTEBOOK)):
            return self.notebook(user) if scope.admits(name, user) else None
        session = self.find(name, scope)
        return session.notebook if session and session.notebook.name == name else None

    def node(self, address: iri.Address, scope: Scope) -> Node | None:
        readable = self.find(address.session, scope) or self.find_notebook(address.session, scope)
        return (self._db.node(address.iri) or None) if readable else None

    def notebook(self, user: str) -> Notebook:
        iri.check_name(user, "user")
        with self.lock:
            return self._notebooks.setdefault(user, Notebook(self._db, iri.NOTEBOOK + user, str(user)))

    def enter(self, name: str, user: str | None, *, create: bool, group: bool = False) -> Session:
        """The session that `user` speaks in. A new one is stored only with `create`."""
        iri.check_name(name, "session")
        scope = Scope(user, name)
        with self.lock:
            if (session := self._load(name)) is None:
                session = self._session(name, None if user is None else str(user), group=group)
                if not create:
                    return session
                session.create()
                self._keep(session)
        if not scope.admits(name, session.owner):
            owner = "has no owner, so it is opened without a user" if session.owner is None else ""
            raise AccessError(
                f"Session {name!r} {owner or 'belongs to another user'}. Choose another session or user."
            )
        if group and session.notebook.user is not None:
            raise InputError(f"Session {name!r} has used personal memory, so it cannot become a group.")
        return session

    def sessions(self, scope: Scope) -> list[Session]:
        with self.lock:
            names = sorted(iri.parse(graph).session for graph in self._graphs(scope))
            return [session for name in names if (session := self.find(name, scope))]

    def notebooks(self, scope: Scope) -> list[Notebook]:
        with self.lock:
            names = sorted(iri.parse(graph).session for graph in self._graphs(scope))
            return [notebook for name in names if (notebook := self.find_notebook(name, scope))]

    def unfinished(self) -> list[Session]:
        """For the worker, which serves everyone: the sessions in which it has work left."""
        with self.lock:
            names = {iri.parse(turn).session for turn in self._db.subjects(None, "pending")}
            return [session for name in sorted(names) if (session := self._load(name))]

    def sparql(self, query: str, scope: Scope, timeout: float) -> list[dict[str, Any]]:
        graphs = None
        if not scope.everything:
            graphs = list(
                {each.iri: None for each in self.sessions(scope)}
                | {n.iri: None for n in self.notebooks(scope)}
            )
        return self._sandbox.run(query, graphs, timeout)

    def sparql_document(self, query: str, asked: Asked, timeout: float) -> tuple[str, str]:
        """For the store's owner: the media type and text of a result."""
        return self._sandbox.document(query, asked, timeout)

    def settle(self) -> None:
        self._db.settle()

    def close(self) -> None:
        self._sandbox.close()
        with self.lock:
            self._db.close()

    def _graphs(self, scope: Scope) -> list[str]:
        """At least all that `scope` may read."""
        if scope.everything or isinstance(scope.user, Login):
            return [
                graph
                for kind in ("Session", "Notebook")
                for graph in self._db.subjects(None, "type", term(kind))
            ]
        if scope.user is not None:
            return self._db.subjects(None, "owner", scope.user)
        return [iri.mint(scope.session)] if scope.session else []

    def _load(self, name: str) -> Session | None:
        with self.lock:
            if (session := self._sessions.get(name)) is None or session.gone:
                self._warm.pop(name, None)
                node = self._db.node(iri.mint(name))
                if node.get("type") != term("Session").value:
                    return None
                session = self._session(name, node.get("owner"), group=bool(node.get("group")))
            return self._keep(session)

    def _session(self, name: str, owner: str | None, *, group: bool) -> Session:
        notebook = Notebook(self._db, name, None) if owner is None or group else self.notebook(owner)
        return Session(self._db, name, owner, notebook)

    def _keep(self, session: Session) -> Session:
        self._warm.pop(session.name, None)
        self._warm[session.name] = self._sessions[session.name] = session
        if len(self._warm) > _KEPT_WARM:
            del self._warm[next(iter(self._warm))]
        return session
