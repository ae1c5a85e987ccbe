"""Checking a request's body, and telling the requests that we leave alone."""

from collections.abc import Hashable

from harness.errors import InputError
from harness.messages import Json, to_json
from harness.plain_json import TooDeepError
from harness.proxy.parsing import Parser
from harness.proxy.transcript import Transcript
from harness.tokens import Meter
from harness.transcripts.messages import read_all


class Unmanaged(Exception):
    """A request that goes upstream as it is, unrecorded. Its message says why."""


def parsed(parser: Parser, sender: Hashable, raw: bytes) -> Json:
    try:
        body = parser.parse(sender, raw)
    except TooDeepError as error:
        raise InputError(f"The request's body: {error}") from None
    except ValueError as error:
        raise InputError(f"The request's body is not JSON: {error}.") from None
    match body:
        case {"messages": list(messages)} if all(isinstance(m, dict) and "role" in m for m in messages):
            return dict(body)
    raise InputError("The request needs a list of messages that each have a role.")


def check_managed(body: Json, transcript: Transcript) -> None:
    if body.get("thread") or body.get("compaction") or transcript.compacted:
        raise Unmanaged("the upstream keeps or compacts this conversation")
    if not transcript.items:
        raise Unmanaged("there is at most a system prompt")


def unreadable(body: Json, budget: int, meter: Meter) -> Exception:
    """The upstream may know better than we do, if the request is small enough to ask it."""
    if meter.text(to_json(body["messages"])) <= budget:
        return Unmanaged("its messages cannot be read")
    read_all(body["messages"])  # which says what is wrong with them
    return InputError("The request is over the budget, and its messages or tools are malformed.")
