"""Reading out what only an export needs."""

from collections.abc import Sequence

from pyoxigraph import Quad

from harness import iri
from harness.records import Batch, Usage
from harness.store.change import to_quad
from harness.store.graph import Graph
from harness.store.rdf import USAGE, term
from harness.store.session import Session

_SUBJECTS = "SELECT DISTINCT ?s WHERE { ?s ?p ?o FILTER NOT EXISTS { ?s mem:state ?state } }"


def subjects(session: Session) -> list[str]:
    """Less the kept states, which may quote notes and sessions that are not being exported."""
    return sorted(each for (each,) in session.tenant.select(session.iri, _SUBJECTS))


def quads(graph: Graph, subjects: Sequence[str]) -> list[Quad]:
    """Callers name nodes of graphs that their scope was given. A session's id means nothing elsewhere."""
    return [to_quad(fact) for fact in graph.db.facts(subjects) if fact[1] != "id"]


def entities(graph: Graph, sources: Sequence[str]) -> list[dict[str, str]]:
    """For each turn or note, the name of each entity that it mentions, by its IRI."""
    mentions = [sorted(node.get("mentions", ())) for node in graph.db.nodes(sources)]
    mentioned = list({entity for each in mentions for entity in each})
    names = dict(zip(mentioned, graph.db.values(mentioned, "label"), strict=True))
    return [{entity: name for entity in each if (name := names[entity])} for each in mentions]


def batches(session: Session) -> list[Batch]:
    return [
        Batch(
            tuple(iri.parse(turn).turn or 0 for turn in node.all("wasDerivedFrom")),
            node["model"],
            node.time("at"),
            Usage(*(int(node[name]) for name in USAGE)),
            node.get("error"),
        )
        for node in session.tenant.nodes(sorted(session.tenant.subjects(session.iri, "type", term("Batch"))))
    ]
