"""Reading one thing of many nodes at once, where loading each node would take too long."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from harness import iri
from harness.records import SessionInfo
from harness.store.notebook import Notebook
from harness.store.rdf import Node, listed, turn_number
from harness.store.session import Session, outlined
from harness.store.spending import spent

_MENTIONS = (
    "SELECT ?entity ?label ?source { ?entity a mem:Entity; rdfs:label ?label; prov:wasDerivedFrom ?source }"
)
_FIGURES = "SELECT ?turn ?figures { ?turn mem:request ?figures }"
_ANSWERED = "SELECT ?call { ?call mem:outputTokens ?tokens FILTER(?tokens > 0) }"
_COUNTS = "SELECT ?g (COUNT(*) AS ?n) {{ VALUES ?g {{ {} }} GRAPH ?g {{ ?node mem:{} ?any }} }} GROUP BY ?g"
_FAILED = "SELECT ?batch { ?batch mem:error ?error; mem:at ?at } ORDER BY DESC(?at) LIMIT %d"


def figures(session: Session) -> dict[int, str]:
    """Of each turn for which a request was made."""
    return {turn_number(turn): figures for turn, figures in session.tenant.select(session.iri, _FIGURES)}


def answered(session: Session) -> set[int]:
    """The turns for which a provider reported tokens."""
    return {
        turn_number(turn) for (turn,) in session.tenant.select(session.iri, _ANSWERED) if "/block-" in turn
    }


def infos(sessions: Sequence[Session]) -> list[SessionInfo]:
    found = {}
    for some in outlined(sessions):
        with some[0].tenant:
            pending, failed, usages = (
                _counts(some, "pending"),
                _counts(some, "error"),
                spent(some[0].tenant, [session.iri for session in some]),
            )
            for session, (own, workers) in zip(some, usages, strict=True):
                found[session] = SessionInfo(
                    name=session.name,
                    owner=session.owner,
                    group=session.group,
                    turns=session.last - len(session.erased),
                    last_at=session.last_at,
                    pending=pending[session.iri],
                    usage=own,
                    worker_usage=workers,
                    worker_failures=failed[session.iri],
                    last_failure=failures(session, 1)[0]["error"] if failed[session.iri] else None,
                )
    return [found[session] for session in sessions]


def cache_read(session: Session, number: int) -> int | None:
    tokens = session.tenant.value(iri.turn(session.name, number), "cacheReadTokens")
    return None if tokens is None else int(tokens)


def failures(session: Session, limit: int) -> list[Node]:
    """The worker's calls that went wrong, the newest first."""
    return [session.tenant.node(batch) for (batch,) in session.tenant.select(session.iri, _FAILED % limit)]


def entities(notebook: Notebook) -> dict[tuple[str, str], set[str]]:
    """The turns and notes that mention each, by its IRI and label."""
    sources = defaultdict[tuple[str, str], set[str]](set)
    for entity, label, source in notebook.tenant.select(notebook.iri, _MENTIONS):
        sources[entity, label].add(source)
    return sources


def _counts(sessions: Sequence[Session], name: str) -> Counter[str]:
    rows = sessions[0].tenant.select(None, _COUNTS.format(listed(each.iri for each in sessions), name))
    return Counter({graph: int(count) for graph, count in rows})
