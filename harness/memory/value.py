"""What a note is worth now."""

import math
from dataclasses import dataclass
from datetime import datetime

from harness.config.schema import Notes
from harness.records import Note
from harness.store.notebook import Notebook
from harness.store.session import Session
from harness.text.terms import terms

RECENT_TURNS = 10  # what relevance is measured against


@dataclass(frozen=True)
class Valuer:
    notebook: Notebook
    settings: Notes
    now: datetime
    topic: frozenset[str]  # the terms of the latest turns

    @classmethod
    def of(cls, notebook: Notebook, latest: Session | None, settings: Notes, now: datetime) -> "Valuer":
        numbers = range(max(1, latest.last + 1 - RECENT_TURNS), latest.last + 1) if latest else ()
        turns = [latest.turn(number) for number in numbers if number not in latest.hidden] if latest else []
        words = (term for turn in turns for term in terms(f"{turn.said_by('user')[:2000]} {turn.summary}"))
        return cls(notebook, settings, now, frozenset(words))

    def __call__(self, note: Note) -> float:
        settings, own = self.settings, self.notebook.catalogue.terms.get(note.iri, frozenset())
        relevance = len(own & self.topic) / len(own) if own else 0
        return (
            settings.relevance_weight * relevance
            + settings.recency_weight * math.exp(-settings.decay_per_hour * self.idle_hours(note))
            + settings.use_weight * min(1, note.uses / settings.full_use)
            + settings.priority_weight * note.priority
        )

    def idle_hours(self, note: Note) -> float:
        return max(0, (self.now - note.used_at).total_seconds() / 3600)
