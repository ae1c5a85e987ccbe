"""The published vocabulary, and the queries in the manual."""

import re
from pathlib import Path

import pytest
import rdflib

from harness.files import packaged
from tests.test_export import busy_store

MANUAL = Path(__file__).parents[1] / "docs" / "graph.md"
USED = "SELECT DISTINCT ?term { { ?node ?term ?value } UNION { ?node a ?term } }"


@pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")
def test_every_term_in_use_is_defined_and_every_worked_query_finds_something(opened, server):
    h = busy_store(opened, server)
    h._workspace.graph.enter("loose", None, create=False).write(states={"window": "{}"})
    used = {row["term"] for row in h.sparql(USED)} | {str(row.term) for row in h.dataset().query(USED)}
    defined = set(map(str, rdflib.Graph().parse(packaged("vocabulary.ttl")).subjects()))
    assert used - defined == set() and len(used) > 55
    queries = re.findall(r"```sparql\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    assert queries and [query for query in queries if not h.sparql(query, user="ana")] == []
