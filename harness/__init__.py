"""Conversations that never have to end, on a fixed token budget, with nothing lost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.errors import (
    AccessError,
    BudgetError,
    ConfigError,
    HarnessError,
    InputError,
    NotFoundError,
    ProviderError,
    QueryError,
    StoreError,
)

if TYPE_CHECKING:
    from harness.api import Harness
    from harness.async_api import AsyncHarness
    from harness.context.prompt import Prompt
    from harness.events import Done, Lookup, Text, ToolCall
    from harness.records import Hit, Note, Turn, Usage

__all__ = [
    "AccessError",
    "AsyncHarness",
    "BudgetError",
    "ConfigError",
    "Done",
    "Harness",
    "HarnessError",
    "Hit",
    "InputError",
    "Lookup",
    "NotFoundError",
    "Note",
    "Prompt",
    "ProviderError",
    "QueryError",
    "StoreError",
    "Text",
    "ToolCall",
    "Turn",
    "Usage",
]

# These are imported on first use, so that `harness --help` pays for none of them.
_HOMES = {
    "api": ["Harness"],
    "async_api": ["AsyncHarness"],
    "context.prompt": ["Prompt"],
    "events": ["Done", "Lookup", "Text", "ToolCall"],
    "records": ["Hit", "Note", "Turn", "Usage"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")
