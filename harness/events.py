"""What `stream` yields: text as it arrives, the model's lookups and calls, and last the finished turn."""

from dataclasses import dataclass

from harness.messages import Json
from harness.records import Usage


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Lookup:
    """The model called a memory tool, and was answered."""

    tool: str
    input: Json
    failed: bool


@dataclass(frozen=True)
class ToolCall:
    """The model called one of the caller's tools, which has run."""

    tool: str
    input: Json
    result: str
    failed: bool


@dataclass(frozen=True)
class Done:
    iri: str
    reply: str
    usage: Usage  # summed over the turn's requests
    requests: tuple[int, ...]  # the size of each, as the provider counted it
    stop_reason: str | None
    notice: str | None  # why the reply is cut short or missing, if it is


Event = Text | Lookup | ToolCall | Done
