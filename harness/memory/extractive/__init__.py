"""Summaries and key points without a model, for English, Chinese and sentences that mix them.

Everything here is a pure function. Patterns are kept as strings, which `re` compiles and caches on
first use, so that importing costs next to nothing.
"""

from .length import shorten
from .points import Point, key_points
from .rules import withdrawn
from .summary import summarise
from .topics import entities, gist

__all__ = ["Point", "entities", "gist", "key_points", "shorten", "summarise", "withdrawn"]
