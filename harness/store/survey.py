"""Reading one thing of many nodes at once, where loading each node would take too long."""

from collections import defaultdict
from collections.abc import Iterable

from harness.records import Usage
from harness.store.database import Database
from harness.store.notebook import Notebook
from harness.store.rdf import USAGE, Node
from harness.store.session import Session

_MENTIONS = (
    "SELECT ?entity ?label ?source { ?entity a mem:Entity; rdfs:label ?label; prov:wasDerivedFrom ?source }"
)
_FAILED = "SELECT ?batch { ?batch mem:error ?error; mem:at ?at } ORDER BY DESC(?at) LIMIT %d"


class Survey:
    def __init__(self, db: Database) -> None:
        self._db = db

    def figures(self, session: Session) -> dict[int, str]:
        """Of each turn for which a request was made."""
        return dict(_of_turns(self._db.column(session.iri, "request")))

    def usage(self, session: Session) -> dict[int, Usage]:
        """Of each turn that a model answered."""
        columns = [dict(_of_turns(self._db.column(session.iri, name))) for name in USAGE]
        return {number: Usage(*[int(column[number]) for column in columns]) for number in columns[0]}

    def worker_usage(self, session: Session) -> Usage:
        sums = " ".join(f"(SUM(?{name}) AS ?{name}Sum)" for name in USAGE)
        pattern = "; ".join(f"mem:{name} ?{name}" for name in USAGE)
        (row,) = self._db.select(session.iri, f"SELECT {sums} {{ ?call a mem:Batch; {pattern} }}")
        return Usage(*map(int, row))

    def failures(self, session: Session, limit: int) -> list[Node]:
        """The worker's calls that went wrong, the newest first."""
        return [self._db.node(batch) for (batch,) in self._db.select(session.iri, _FAILED % limit)]

    def entities(self, notebook: Notebook) -> dict[tuple[str, str], set[str]]:
        """The turns and notes that mention each, by its IRI and label."""
        sources = defaultdict[tuple[str, str], set[str]](set)
        for entity, label, source in self._db.select(notebook.iri, _MENTIONS):
            sources[entity, label].add(source)
        return sources


def _of_turns(column: Iterable[tuple[str, str]]) -> Iterable[tuple[int, str]]:
    parts = ((subject.rpartition("/block-"), value) for subject, value in column)
    return ((int(number), value) for (_, found, number), value in parts if found)
