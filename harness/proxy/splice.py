"""The replies of a request's rounds as one reply, without the calls to our tools.

Whatever needs no change reaches the client byte for byte. Only the events that end a reply are held back.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from harness.context.replay import Said
from harness.errors import InputError, ProviderError
from harness.messages import Block, Json
from harness.plain_json import TooDeepError, from_json
from harness.providers import openai, sse
from harness.providers.reply import Reply
from harness.proxy.protocols import CHAT, MESSAGES, Item, Protocol
from harness.records import Usage

_DONE = b"[DONE]"


@contextmanager
def _understood() -> Iterator[None]:
    """Around reading a reply, in which any field may be missing or of another type."""
    try:
        yield
    except InputError as error:
        raise ProviderError(f"The upstream's reply cannot be used: {error}") from None
    except (LookupError, TypeError, AttributeError, ValueError):
        raise ProviderError("The upstream's reply lacks a field, or has one of the wrong type.") from None


class Splice(ABC):
    protocol: Protocol

    def __init__(self, body: Json) -> None:
        self.heard = Reply()  # the upstream's reply in this round
        self.told = Reply()  # the client's
        self.usage = Usage()  # of the rounds before this one
        self.broken = False  # the upstream sent an error, which the client has been given
        self._body = body
        self._tell = self.protocol.wire.reader()
        self._rounds = 0
        self._counts: Json = {}  # this round's usage as the upstream gave it
        self._earlier: Json = {}  # the sum of those before

    def begin(self, ours: frozenset[str], rewritten: bool) -> None:
        self.usage += self.heard.usage
        self._earlier, self._counts = _sum(self._earlier, self._counts), {}
        self.heard, self._hear = Reply(), self.protocol.wire.reader()
        self._ours, self._rewritten = ours, rewritten
        self._held: list[tuple[bytes, Json | None]] = []
        self._rounds += 1

    def calls(self, *, ours: bool) -> list[Block]:
        return [b for b in self.heard.blocks if b["type"] == "tool_use" and (b["name"] in self._ours) == ours]

    @property
    def spliced(self) -> bool:
        return self._rounds > 1 or bool(self.calls(ours=True))

    @_understood()
    def take(self, frame: bytes) -> bytes:
        """What the client gets now for one event of a stream."""
        data = sse.payload(frame)
        event = _object(data)
        if event is None and data != _DONE:
            return frame
        if event and event.get("error"):
            self.broken = True
            return frame
        _feed(self.heard, self._hear(self._first_choice(event)))
        if event is None or event.get("type") == "message_stop":
            self._held.append((frame, event))
            return b""
        return self._give(frame, event, self._passed(frame, event) if self._rewritten else event)

    @_understood()
    def ending(self) -> bytes:
        """The events that were held back, with the usage of all rounds."""
        spliced = self.spliced
        return b"".join(self._give(frame, e, e and self._ended(e, spliced)) for frame, e in self._held)

    @_understood()
    def take_whole(self, data: bytes) -> None:
        self._whole = _object(data) or {}
        self._counts = self._whole.get("usage") or {}
        _feed(self.heard, self._hear(self._whole))
        if self.heard.finished and self._rewritten:
            self._gather()

    @_understood()
    def whole(self, data: bytes) -> bytes:
        """The reply, if `data` is that of the last round."""
        whole = self._joined() if (spliced := self.spliced) else self._whole
        _feed(self.told, self._tell(whole))
        return json.dumps(whole).encode() if spliced else data

    def _give(self, frame: bytes, event: Json | None, changed: Json | None) -> bytes:
        if event and changed is None:
            return b""
        _feed(self.told, self._tell(self._first_choice(changed)))
        return frame if changed is None or changed == event else self.protocol.frame(changed)

    def _stop(self, reason: object, calling: str, done: str) -> object:
        return done if reason == calling and not self.calls(ours=False) else reason

    def _first_choice(self, event: Json | None) -> Json | None:
        return event

    @abstractmethod
    def message(self) -> Item:
        """This round's reply, as the upstream must get it back."""

    @abstractmethod
    def _passed(self, frame: bytes, event: Json) -> Json | None:
        """The event as the client gets it, or None if it is hidden or held."""

    @abstractmethod
    def _ended(self, event: Json, spliced: bool) -> Json | None: ...

    @abstractmethod
    def _gather(self) -> None:
        """Keep what the client may see of a round that was not streamed."""

    @abstractmethod
    def _joined(self) -> Json: ...


class MessagesSplice(Splice):
    protocol = MESSAGES

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._indexes: dict[tuple[int, object], int] = {}  # the client's, by round and the upstream's
        self._content: list[Block] = []

    @_understood()
    def message(self) -> Item:
        blocks = (block for block in self.heard.blocks if block["type"] != "text" or block["text"].strip())
        return self.protocol.own(Said("assistant", tuple(blocks)))[0]

    def _passed(self, frame: bytes, event: Json) -> Json | None:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                self._counts = message.get("usage") or {}
                return event if self._rounds == 1 else None
            case {"type": "message_delta"}:
                counts = event.get("usage") or {}
                self._counts = self._counts | {key: count for key, count in counts.items() if count}
                self._held.append((frame, event))
                return None
            case {"index": index}:
                if event.get("type") == "content_block_start" and self._shown(event["content_block"]):
                    self._indexes[self._rounds, index] = len(self._indexes)
                shown = self._indexes.get((self._rounds, index))
                return None if shown is None else event | {"index": shown}
        return event

    def _ended(self, event: Json, spliced: bool) -> Json:
        if not spliced or event["type"] != "message_delta":
            return event
        stop = self._stop(event["delta"].get("stop_reason"), "tool_use", "end_turn")
        return event | {
            "delta": event["delta"] | {"stop_reason": stop},
            "usage": _sum(self._earlier, self._counts),
        }

    def _gather(self) -> None:
        self._content += filter(self._shown, self._whole["content"])

    def _joined(self) -> Json:
        stop = self._stop(self._whole.get("stop_reason"), "tool_use", "end_turn")
        usage = _sum(self._earlier, self._counts)
        return self._whole | {"content": self._content, "stop_reason": stop, "usage": usage}

    def _shown(self, block: Block) -> bool:
        return block["type"] != "tool_use" or block["name"] not in self._ours


class ChatSplice(Splice):
    protocol = CHAT

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._id: object = None
        self._texts: dict[int, str] = {}  # by round

    def begin(self, ours: frozenset[str], rewritten: bool) -> None:
        super().begin(ours, rewritten)
        self._message: Json = {"role": "assistant"}  # its fields, and the first fragment of each call
        self._calls: dict[object, Json] = {}  # by id
        self._ids: dict[object, object] = {}  # by the upstream's index

    @_understood()
    def message(self) -> Item:
        skeleton = self._message | ({"tool_calls": list(self._calls.values())} if self._calls else {})
        said = Said("assistant", tuple(self.heard.blocks))
        return self.protocol.rewritten(Item(skeleton, Said("", ())), said)

    def _first_choice(self, event: Json | None) -> Json | None:
        other = event and event.get("choices") and event["choices"][0].get("index")
        return {"choices": []} if other else event

    def _passed(self, frame: bytes, event: Json) -> Json | None:
        self._counts, self._id = event.get("usage") or self._counts, self._id or event.get("id")
        chunk = event | {"id": self._id} if self._rounds > 1 else event
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        self._message |= {field: "" for field in openai.REASONING if delta.get(field) is not None}
        if not choice.get("finish_reason") and not any(delta.values()):  # a gateway's remark, or the usage
            self._held += [(frame, event)] if event.get("usage") else []
            return None if event.get("usage") else chunk
        if not self._ours:
            return event
        delta = self._delta(delta)
        if choice.get("finish_reason"):
            ended = chunk | {"choices": [choice | {"delta": {}}]}
            self._held.append((self.protocol.frame(ended), ended))
            chunk, choice = chunk | {"usage": None}, choice | {"finish_reason": None}
        return chunk | {"choices": [choice | {"delta": delta}]} if any(delta.values()) else None

    def _delta(self, delta: Json) -> Json:
        hidden = ("tool_calls", "role") if self._rounds > 1 else ("tool_calls",)
        shown = {key: value for key, value in delta.items() if key not in hidden}
        if delta.get("content") and self._rounds not in self._texts:
            shown["content"] = "\n\n" + delta["content"] if self._texts else delta["content"]
            self._texts[self._rounds] = ""
        calls = [call for call in map(self._fragment, delta.get("tool_calls") or ()) if call]
        return shown | {"tool_calls": calls} if calls else shown

    def _fragment(self, call: Json) -> Json | None:
        index = call.get("index")
        key = self._ids[index] = call.get("id") or self._ids.get(index, index)
        self._calls.setdefault(key, {field: value for field, value in call.items() if field != "index"})
        theirs = [each for each, first in self._calls.items() if self._shown(first)]
        return call | {"index": theirs.index(key)} if key in theirs else None

    def _ended(self, event: Json, spliced: bool) -> Json | None:
        if not event.get("choices") and not (self._body.get("stream_options") or {}).get("include_usage"):
            return None
        return event | {"id": self._id} | self._totals(event) if spliced else event

    def _gather(self) -> None:
        self._message = self._whole["choices"][0]["message"]
        self._calls = dict(enumerate(self._message.get("tool_calls") or ()))
        self._texts |= {self._rounds: self.heard.text} if self.heard.text else {}

    def _joined(self) -> Json:
        message = {key: value for key, value in self._message.items() if key != "tool_calls"}
        calls = list(filter(self._shown, self._calls.values()))
        message["content"] = "\n\n".join(self._texts.values()) or (None if calls else "")
        message |= {"tool_calls": calls} if calls else {}
        whole = self._whole | {"choices": [self._whole["choices"][0] | {"message": message}]}
        return whole | self._totals(whole)

    def _totals(self, event: Json) -> Json:
        choices = [
            choice | {"finish_reason": self._stop(choice.get("finish_reason"), "tool_calls", "stop")}
            for choice in event.get("choices") or ()
        ]
        usage = {"usage": _sum(self._earlier, self._counts)} if event.get("usage") else {}
        return {"choices": choices} | usage

    def _shown(self, call: Json) -> bool:
        return (call.get("function") or {}).get("name") not in self._ours


SPLICES: dict[Protocol, type[Splice]] = {MESSAGES: MessagesSplice, CHAT: ChatSplice}


def _object(data: bytes) -> Json | None:
    try:
        value = from_json(data)
    except TooDeepError:
        raise
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _feed(reply: Reply, events: Iterable[Json]) -> None:
    for event in events:
        reply.take(event)


def _sum(first: Any, second: Any) -> Any:
    """Of two usages, whatever counts they hold."""
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _sum(first.get(key), second.get(key)) for key in first | second}
    if type(first) is int and type(second) is int:
        return first + second
    return first if second is None else second
