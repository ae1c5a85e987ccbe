"""What is searched for."""

import re
from dataclasses import dataclass
from datetime import datetime

from harness.recall.embedders import Vectors
from harness.text.terms import is_bigram, subject_terms

_LONGEST = 4000  # characters from each end of a message; a question is at one of them

_POINTS_BACK = re.compile(
    r"^(?:and|but|so|then|why|(?:what|how) about)\b|\b(?:it|that|those|they|them|he|she|ones?|else)\b"
    r"|^(?:那|还有|然后|为什么)|[它他她]|呢[?？]?$",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Query:
    text: str
    at: datetime
    vector: Vectors | None = None  # None when there is no embedder, or it cannot read this language


def query_text(message: str, previous: str = "") -> str:
    """A short question that points back borrows the user's `previous` message."""
    message = message.strip()
    if len(message) > 2 * _LONGEST:
        return f"{message[:_LONGEST]}\n{message[-_LONGEST:]}"
    follows = previous and message.endswith(("?", "？", "呢")) and _POINTS_BACK.search(message)
    if follows and sum(not is_bigram(term) for term in subject_terms(message)) <= 3:
        return f"{previous[-400:]}\n{message}"
    return message
