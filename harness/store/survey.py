"""Reading one thing of many nodes at once, where loading each node would take too long."""

from collections import defaultdict
from operator import sub

from harness import iri
from harness.records import Usage
from harness.store.notebook import Notebook
from harness.store.rdf import USAGE, Node, turn_number
from harness.store.session import Session

_MENTIONS = (
    "SELECT ?entity ?label ?source { ?entity a mem:Entity; rdfs:label ?label; prov:wasDerivedFrom ?source }"
)
_FIGURES = "SELECT ?turn ?figures { ?turn mem:request ?figures }"
_ANSWERED = "SELECT ?call { ?call mem:outputTokens ?tokens FILTER(?tokens > 0) }"
_SUM = "SELECT (SUM(?tokens) AS ?sum) { ?call mem:%s ?tokens }"
_WORKERS_SUM = "SELECT (SUM(?tokens) AS ?sum) { ?call a mem:Batch; mem:%s ?tokens }"
_FAILED = "SELECT ?batch { ?batch mem:error ?error; mem:at ?at } ORDER BY DESC(?at) LIMIT %d"


def figures(session: Session) -> dict[int, str]:
    """Of each turn for which a request was made."""
    return {turn_number(turn): figures for turn, figures in session.tenant.select(session.iri, _FIGURES)}


def answered(session: Session) -> set[int]:
    """The turns for which a provider reported tokens."""
    return {
        turn_number(turn) for (turn,) in session.tenant.select(session.iri, _ANSWERED) if "/block-" in turn
    }


def usage(session: Session) -> tuple[Usage, Usage]:
    """The turns' and the worker's. Finding the first by subtraction spares a join a turn."""
    total, worker = (
        [int(session.tenant.select(session.iri, query % name)[0][0]) for name in USAGE]
        for query in (_SUM, _WORKERS_SUM)
    )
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
