"""All that differs between protocols. On our side of it, everything has the Messages API's shape."""

from collections.abc import Callable, Iterable
from typing import Protocol

from harness.messages import Json
from harness.providers.anthropic import Messages
from harness.providers.openai import ChatCompletions

Reader = Callable[[Json | None], Iterable[Json]]


class Wire(Protocol):
    title: str

    def url(self, base_url: str) -> str: ...

    def headers(self, key: str) -> dict[str, str]: ...

    def body(self, request: Json) -> Json:
        """What is sent for `request`."""

    def adapt(self, body: Json, complaint: str) -> None:
        """Learn from the server's refusal of `body`, so that later bodies may differ."""

    def is_foreign(self, data: Json) -> bool:
        """Whether a server's answer is in the other protocol."""

    def reader(self) -> Reader:
        """For one response: from each piece of it, or None for `[DONE]`, to events for `Reply.take`."""


WIRES: dict[str, Callable[[], Wire]] = {"anthropic": Messages, "openai": ChatCompletions}
