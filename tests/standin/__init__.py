"""A strict stand-in for the Messages API and Chat Completions, which shares no code with the product.

    with StandIn() as api:
        api.script(Reply(tool_use("lookup", iri="block-003")), Fault.status(529), "Found it.")
        ...  # point a client at api.url, with the key "test-key"
        assert not api.refused

OpenAI's clients take api.url + "/v1", and a model from `models.CHAT_MODELS`.

It follows the APIs' documentation and SDKs, and has not been compared with the live services.
Where they leave room for doubt, it refuses.
"""

from .replies import Fault, Reply, text, thinking, tool_use
from .rules import violation
from .server import Seen, StandIn
from .tokens import count, request_text

__all__ = [
    "Fault",
    "Reply",
    "Seen",
    "StandIn",
    "count",
    "request_text",
    "text",
    "thinking",
    "tool_use",
    "violation",
]
