"""Reading one thing of many nodes at once, where loading each node would take too long."""

from collections import defaultdict
from operator import sub

from harness import iri
from harness.records import SessionInfo, Usage
from harness.store.notebook import Notebook
from harness.store.rdf import USAGE, Node, turn_number
from harness.store.session import Session

_MENTIONS = (
    "SELECT ?entity ?label ?source { ?entity a mem:Entity; rdfs:label ?label; prov:wasDerivedFrom ?source }"
)
_FIGURES = "SELECT ?turn ?figures { ?turn mem:request ?figures }"
_ANSWERED = "SELECT ?call { ?call mem:outputTokens ?tokens FILTER(?tokens > 0) }"
_SUMMED = [f"?call {kind} mem:{name} ?tokens" for kind in ("", "a mem:Batch;") for name in USAGE]
_SUMS = "SELECT %s { %s }" % (  # noqa: UP031
    " ".join(f"?sum{n}" for n in range(len(_SUMMED))),
    " ".join(f"{{ SELECT (SUM(?tokens) AS ?sum{n}) {{ {calls} }} }}" for n, calls in enumerate(_SUMMED)),
)
_FAILED = "SELECT ?batch { ?batch mem:error ?error; mem:at ?at } ORDER BY DESC(?at) LIMIT %d"


def figures(session: Session) -> dict[int, str]:
    """Of each turn for which a request was made."""
    return {turn_number(turn): figures for turn, figures in session.tenant.select(session.iri, _FIGURES)}


def answered(session: Session) -> set[int]:
    """The turns for which a provider reported tokens."""
    return {
        turn_number(turn) for (turn,) in session.tenant.select(session.iri, _ANSWERED) if "/block-" in turn
    }


def info(session: Session) -> SessionInfo:
    with session.tenant:
        failed, (own, workers) = session.tenant.subjects(session.iri, "error"), usage(session)
        return SessionInfo(
            name=session.name,
            owner=session.owner,
            group=session.group,
            turns=session.last - len(session.erased),
            last_at=session.last_at,
            pending=len(session.waiting),
            usage=own,
            worker_usage=workers,
            worker_failures=len(failed),
            last_failure=failures(session, 1)[0]["error"] if failed else None,
        )


def usage(session: Session) -> tuple[Usage, Usage]:
    """The turns' and the worker's. Finding the first by subtraction spares a join a turn."""
    sums = [int(each) for each in session.tenant.select(session.iri, _SUMS)[0]]
    total, worker = sums[: len(USAGE)], sums[len(USAGE) :]
    return Usage(*map(sub, total, worker)), Usage(*worker)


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
