"""Reading out what only an export needs. Callers name graphs that their scope was given."""

from pyoxigraph import Quad

from harness import iri
from harness.records import Batch, Usage
from harness.store.database import Database
from harness.store.rdf import USAGE, term


class Dump:
    def __init__(self, db: Database) -> None:
        self._db = db

    def subjects(self, graph: str) -> list[str]:
        """Less the kept states, which may quote notes and sessions that are not being exported."""
        query = "SELECT DISTINCT ?s WHERE { ?s ?p ?o FILTER NOT EXISTS { ?s mem:state ?state } }"
        return sorted(each for (each,) in self._db.select(graph, query))

    def quads(self, subject: str) -> list[Quad]:
        return self._db.quads(subject)

    def entities(self, source: str) -> dict[str, str]:
        """The name of each that a turn or note mentions, by its IRI."""
        mentioned = self._db.node(source).all("mentions")
        return {entity: name for entity in mentioned if (name := self._db.value(entity, "label"))}

    def batches(self, session: str) -> list[Batch]:
        return [
            Batch(
                tuple(iri.parse(turn).turn or 0 for turn in node.all("wasDerivedFrom")),
                node["model"],
                node.time("at"),
                Usage(*(int(node[name]) for name in USAGE)),
                node.get("error"),
            )
            for node in map(self._db.node, sorted(self._db.subjects(session, "type", term("Batch"))))
        ]
