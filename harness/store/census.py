"""Listing what a store holds, for upkeep that goes through all of it. No tenant's lease is taken."""

from harness import iri
from harness.store.change import plain
from harness.store.databases import Database
from harness.store.rdf import term
from harness.store.tenant import Tenant


def graphs(db: Database) -> list[str]:
    """Of all sessions and users' notebooks."""
    kinds = plain(term("Session")), plain(term("Notebook"))
    return sorted(graph for kind in kinds for graph in db.subjects(None, "type", kind))


def tenants(db: Database) -> list[str]:
    """Their names."""
    owners = zip(found := graphs(db), db.values(found, "owner"), strict=True)
    return sorted({iri.NOTEBOOK + owner if owner else iri.parse(graph).session for graph, owner in owners})


def graphs_of(db: Database, tenant: Tenant) -> list[str]:
    if tenant.name.startswith(iri.NOTEBOOK):
        return sorted(db.subjects(None, "owner", plain(tenant.name.removeprefix(iri.NOTEBOOK))))
    graph = iri.mint(tenant.name)
    return [] if db.values([graph], "owner")[0] else [graph]  # once erased, the name may be a user's
