"""The store as a whole: its format, its sessions and notebooks, and who may open them."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from typing import Any
from weakref import WeakValueDictionary

from harness import iri
from harness.errors import AccessError, InputError, StoreError
from harness.latest import Latest
from harness.scope import Login, Scope
from harness.store import census
from harness.store.change import Change, plain
from harness.store.databases import Database
from harness.store.notebook import Notebook
from harness.store.peers import Lease, Peers
from harness.store.rdf import STORE, Node, term
from harness.store.session import Session, outlined
from harness.store.sparql import Asked, request, rows
from harness.store.tenant import PATIENCE, Lock, Tenant, has

FORMAT = 1
RESTORING = "restoring"  # in place of the format, until a restore is whole

_KEPT_WARM = 256
_UNFINISHED = "SELECT DISTINCT ?g { GRAPH ?g { ?turn mem:pending ?work } }"
_OWNERLESS = "SELECT ?g { GRAPH ?g { ?s a mem:Session FILTER NOT EXISTS { ?s mem:owner ?user } } }"


class Graph:
    def __init__(self, db: Database, peers: Peers, where: str) -> None:
        self.db, self.peers = db, peers
        self.lock = Lock(peers)
        self.on_reset: Callable[[Tenant], None] = lambda _: None  # hears of each tenant that is read anew
        # One object each, for as long as any is in use.
        self._tenants = WeakValueDictionary[str, Tenant]()
        self._sessions = WeakValueDictionary[str, Session]()
        self._notebooks = WeakValueDictionary[str, Notebook]()
        self._warm = Latest[str, Session](_KEPT_WARM)  # these keep their turns, and their tenants, in memory
        try:
            if (found := self.setting("format") or self._found()) == RESTORING:
                raise StoreError(
                    f"The restore into {where} has not finished. If it was cut short, run it again."
                )
            if found != str(FORMAT):
                raise StoreError(
                    f"The store in {where} has format {found}, and this harness reads format {FORMAT}. "
                    "Upgrade harness."
                )
            self.id = "-".join(filter(None, map(self.setting, ("id", "edition"))))
        except BaseException:
            db.close()
            raise

    @property
    def salt(self) -> str:
        """For the digests of the proxy's credentials. It moves with the data, or callers would be lost."""
        return self.setting("salt") or self.id.partition("-")[0]

    def setting(self, name: str) -> str | None:
        return self.db.values([STORE], name)[0]

    def configure(self, **settings: str | None) -> None:
        change = Change()
        change.set(STORE, settings)
        with self.lease("settings").require(PATIENCE):
            self.db.commit(change, None, "", "")

    def lease(self, kind: str, name: str = "") -> Lease:
        return Lease(self.peers, kind, name)

    def tenant(self, name: str) -> Tenant:
        """`name` is that of a user's notebook, or of a session that has no owner."""
        with self.lock:
            if (tenant := self._tenants.get(name)) is None:
                tenant = self._tenants[name] = Tenant(name, self.db, self.lock, lambda t: self.on_reset(t))
            return tenant

    def find(self, name: str, scope: Scope) -> Session | None:
        """The session, if it exists and `scope` may read it."""
        with self.lock:
            session = next(iter(self._admitted([name], scope)), None)
            if session and (cold := self._warm.put(name, session)):
                cold.unload()
            return session

    def find_notebook(self, name: str, scope: Scope) -> Notebook | None:
        """The notebook whose IRIs have this name: a user's, or a session's own."""
        if name.startswith(iri.NOTEBOOK) and (user := name.removeprefix(iri.NOTEBOOK)):
            return self.notebook(user) if scope.admits(name, user) else None
        session = self.find(name, scope)
        return session.notebook if session and session.notebook.name == name else None

    def node(self, address: iri.Address, scope: Scope) -> Node | None:
        readable = self.find(address.session, scope) or self.find_notebook(address.session, scope)
        return (readable.tenant.node(address.iri) or None) if readable else None

    def notebook(self, user: str) -> Notebook:
        iri.check_name(user, "user")
        name = iri.NOTEBOOK + user
        with self.lock:
            return self._notebooks.get(user) or self._notebooks.setdefault(
                user, Notebook(self.tenant(name), name, str(user))
            )

    def enter(self, name: str, user: str | None, *, create: bool, group: bool = False) -> Session:
        """The session that `user` speaks in. A new one is stored only with `create`."""
        iri.check_name(name, "session")
        scope = Scope(user, name)
        with self.lock:
            while (session := self.find(name, Scope.reader(None))) is None:
                session = self._session(name, None if user is None else str(user), group)
                if not create:
                    return session
                self._create(session)
        if not scope.admits(name, session.owner):
            owner = "has no owner, so it is opened without a user" if session.owner is None else ""
            raise AccessError(
                f"Session {name!r} {owner or 'belongs to another user'}. Choose another session or user."
            )
        if group and session.notebook.user is not None:
            raise InputError(f"Session {name!r} has used personal memory, so it cannot become a group.")
        return session

    def sessions(self, scope: Scope) -> list[Session]:
        with self.lock, self._own(scope):
            return self._admitted(self._names(scope), scope)

    def sharing(self, notebook: Notebook) -> list[Session]:
        """The sessions whose notebook this is, with their outlines read."""
        with notebook.tenant:
            own = (each for each in self.sessions(notebook.scope) if each.notebook.name == notebook.name)
            return [session for some in outlined(own) for session in some]

    def notebooks(self, scope: Scope) -> list[Notebook]:
        names = self._names(scope)
        own = (s.notebook for s in self._admitted(names, scope) if s.notebook.user is None)
        return sorted([*own, *self._users_notebooks(names, scope)], key=lambda notebook: notebook.name)

    def unfinished(self) -> list[str]:
        """For the worker, which serves everyone: the sessions in which it has work left."""
        return sorted(iri.session_of(graph) for (graph,) in self.db.select(None, _UNFINISHED))

    def sparql(self, query: str, scope: Scope, timeout: float) -> list[dict[str, Any]]:
        """A query sees the union of the graphs that `scope` may read."""
        graphs = None
        if not scope.everything:
            names = self._names(scope)
            graphs = [each.iri for each in self._admitted(names, scope)]
            graphs += (each.iri for each in self._users_notebooks(names, scope))
        return rows(self.db.query(request(query, timeout, graphs=graphs)))

    def sparql_document(self, query: str, asked: Asked, timeout: float) -> tuple[str, str]:
        """For the store's owner: the media type and text of a result."""
        answer = self.db.query(request(query, timeout, **asked._asdict()))
        return answer["type"], answer["text"]

    def close(self) -> None:
        try:
            self.db.close()
        finally:
            self.peers.close()

    def _found(self) -> str | None:
        """Begin a new store, unless another process is quicker."""
        with self.lease("founding").require(PATIENCE):
            if self.setting("format") is None:
                now = datetime.now(UTC).isoformat()
                self.configure(format=str(FORMAT), id=secrets.token_hex(8), reviewedAt=now)
        return self.setting("format")

    def _create(self, session: Session) -> None:
        """Unless another tenant has taken the name in this very moment."""
        with session.tenant, self.lease("name", session.name).require(PATIENCE):
            if self.db.values([session.iri], "type") != [term("Session").value]:
                session.create()
                self._keep(session)

    def _own(self, scope: Scope) -> AbstractContextManager[object]:
        return nullcontext() if scope.user is None else self.tenant(iri.NOTEBOOK + scope.user)

    def _names(self, scope: Scope) -> list[str]:
        """Of the sessions and users' notebooks that `scope` may read."""
        if scope.everything:
            graphs = census.graphs(self.db)
        elif scope.user is not None and not scope.alone:
            graphs = self.db.subjects(None, "owner", plain(scope.user))
            if isinstance(scope.user, Login):
                graphs += (graph for (graph,) in self.db.select(None, _OWNERLESS))
        else:
            return [scope.session] if scope.session else []
        return sorted(map(iri.session_of, graphs))

    def _admitted(self, names: Iterable[str], scope: Scope) -> list[Session]:
        """Those that exist. Only the sessions that `scope` may read have their tenants' leases taken."""
        with self.lock:
            found = {name: self._sessions.get(name) for name in names}
            if unsure := [
                n
                for n, s in found.items()
                if not (s and has(s, "exists") and scope.admits(n, s.owner)) or s.gone
            ]:
                for name, values in zip(unsure, self.db.nodes(list(map(iri.mint, unsure))), strict=True):
                    found[name] = self._stored(name, Node(name, values))
            admitted = [
                session for name, session in found.items() if session and scope.admits(name, session.owner)
            ]
            gone = {s for s in sorted(admitted, key=lambda s: s.tenant.name) if s.gone}
            return [session for session in admitted if session not in gone]

    def _users_notebooks(self, names: Iterable[str], scope: Scope) -> list[Notebook]:
        found = (self.find_notebook(name, scope) for name in names if name.startswith(iri.NOTEBOOK))
        return [notebook for notebook in found if notebook]

    def _stored(self, name: str, node: Node) -> Session | None:
        if node.get("type") != term("Session").value:
            return None
        session, identity = self._sessions.get(name), node.get("id") or ""
        if session is None or session.id != identity:
            session = self._session(name, node.get("owner"), bool(node.get("group")))
            session.id = identity
            self._keep(session)
        if self.lock.tenant is session.tenant:  # so it cannot have been erased since
            session.exists = True
        return session

    def _keep(self, session: Session) -> None:
        self._sessions[session.name] = session.tenant.stored[session.name] = session

    def _session(self, name: str, owner: str | None, group: bool) -> Session:
        tenant = self.tenant(name if owner is None else iri.NOTEBOOK + owner)
        notebook = Notebook(tenant, name, None) if owner is None or group else self.notebook(owner)
        return Session(name, owner, notebook)
