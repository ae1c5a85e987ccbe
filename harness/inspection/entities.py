"""The entity graph, cut down to what a picture can hold."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from harness.inspection.notes import find
from harness.messages import Json
from harness.runner.workspace import Workspace
from harness.store import survey
from harness.store.rdf import entity_node

NODES = 40
_COMPANIONS = 2  # lines that an entity draws to those that it is most often mentioned with


def graph(workspace: Workspace, name: str) -> Json:
    """Those in a claim that still holds come first, and then the most mentioned."""
    with workspace.lock:
        notebook = find(workspace, name)
        found = survey.entities(notebook)
        claims = [
            {"from": entity_node(name, claim.subject).value, "to": entity_node(name, claim.object).value}
            | {"label": claim.relation, "iri": note.iri}
            for note in notebook.catalogue.notes.values()
            if (claim := note.claim) and not (note.superseded_by or claim.denied)
        ]
    claimed = {claim[end] for claim in claims for end in ("from", "to")}
    chosen = sorted(found, key=lambda entity: (entity[0] not in claimed, -len(found[entity]), entity))[:NODES]
    sources = {entity: found[entity, label] for entity, label in chosen}
    return {
        "total": len(found),
        "nodes": [{"iri": each, "label": label, "mentions": len(sources[each])} for each, label in chosen],
        "claims": [claim for claim in claims if claim["from"] in sources and claim["to"] in sources],
        "together": [{"from": one, "to": other} for one, other in sorted(set(_together(sources)))],
    }


def _together(sources: Mapping[str, set[str]]) -> Iterator[tuple[str, str]]:
    shared = {(a, b): len(sources[a] & sources[b]) for a, b in combinations(sorted(sources), 2)}
    closest = sorted((pair for pair in shared if shared[pair]), key=lambda pair: -shared[pair])
    for entity in sources:
        yield from [pair for pair in closest if entity in pair][:_COMPANIONS]
