"""Notes that bear on a message: those that share its words, and those one relation further."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from harness.records import USER, Note
from harness.store.notebook import Catalogue
from harness.text.terms import fingerprint, subject_terms

SEEDS = 3
HOPS = 3
_ENOUGH = 0.4  # of a note's weight, or of the message's, that the two must share
_COMMON = 300  # notes; a term that more of them have says nothing

Allowed = Callable[[Note], bool]


def matching(catalogue: Catalogue, text: str, allowed: Allowed) -> list[tuple[Note, float]]:
    """Best first, each with the larger share that the common terms have in the note or in the text."""

    def weight(term: str) -> float:
        return math.log(2 + len(catalogue.notes) / max(1, len(catalogue.by_term.get(term, ()))))

    asked = subject_terms(text)
    shared: defaultdict[str, float] = defaultdict(float)
    for term in asked:
        if len(holders := catalogue.by_term.get(term, set())) <= _COMMON:
            for note in holders:
                shared[note] += weight(term)
    whole = math.fsum(map(weight, asked))
    notes = (catalogue.notes[note] for note in sorted(shared, key=lambda note: (-shared[note], note)))
    best = islice(filter(allowed, notes), 100)
    return [(n, shared[n.iri] / min(whole, math.fsum(map(weight, catalogue.terms[n.iri])))) for n in best]


def recalled(catalogue: Catalogue, text: str, allowed: Allowed) -> list[Note]:
    """A question about Ana's project names only Ana, who leads Atlas, which runs on Node."""
    asked = set(subject_terms(text))
    matches = matching(catalogue, text, allowed)
    seeds = [note for note, share in matches if share >= _ENOUGH or _names(asked, note)][:SEEDS]
    reached = {note.iri: note for seed in seeds for note in _linked(catalogue, seed, asked) if allowed(note)}
    hops = sorted(reached.values(), key=lambda note: (-len(asked & catalogue.terms[note.iri]), note.iri))
    return list({note.iri: note for note in seeds + hops[:HOPS]}.values())


def _names(asked: set[str], note: Note) -> bool:
    return any(asked.issuperset(terms) for end in _ends(note) if (terms := subject_terms(end)))


def _linked(catalogue: Catalogue, seed: Note, asked: set[str]) -> Iterator[Note]:
    """The other claims on whichever end of the seed's claim the message did not name itself."""
    for end in _ends(seed):
        if not asked.issuperset(terms := subject_terms(end)):
            sharing = min((catalogue.by_term.get(term, set()) for term in terms), key=len)
            others = (catalogue.notes[note] for note in sharing if note != seed.iri)
            yield from (note for note in others if fingerprint(end) in map(fingerprint, _ends(note)))


def _ends(note: Note) -> list[str]:
    return [end for end in (note.claim.subject, note.claim.object) if end != USER] if note.claim else []
