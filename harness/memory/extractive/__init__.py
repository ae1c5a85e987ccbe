"""Summaries and key points without a model, for English, Chinese and sentences that mix them.

Everything here is a pure function. Patterns are kept as strings, which `re` compiles and caches on
first use, so that importing costs next to nothing.
"""

from harness.memory.extractive.length import shorten
from harness.memory.extractive.points import Point, claim_in, key_points, kind_of, rules_in
from harness.memory.extractive.rules import withdrawn
from harness.memory.extractive.summary import summarise
from harness.memory.extractive.topics import entities, gist

__all__ = [
    "Point",
    "claim_in",
    "entities",
    "gist",
    "key_points",
    "kind_of",
    "rules_in",
    "shorten",
    "summarise",
    "withdrawn",
]
