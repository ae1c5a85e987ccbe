"""Cutting a run of messages with tool rounds down to size, for the runner and the proxy alike.

The newest messages stay as they are. Of the older ones, what the agent is still working with is quoted in a
memo, and the other calls are listed there with their IRIs. No call is ever parted from its result.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from harness import iri
from harness.context import replay, working
from harness.context.excerpt import excerpt
from harness.context.quoting import defuse, quote
from harness.context.replay import Said
from harness.context.working import Call, Piece
from harness.errors import BudgetError
from harness.messages import THINKING, Block, render, result_text, text_block, to_json
from harness.tokens import Meter
from harness.wording import Wording

LOW_WATER = 0.58  # of the budget: what a cut leaves, so that the next one is far off
RECENT = 0.12  # of what a cut leaves: the least that goes to the newest messages
STUBS = 0.025  # likewise, the most that goes to the list of calls

_REMEMBERED = 500  # calls; older ones have long gone cold
_LEAST_STUBS = 120  # tokens
_LEAST_BLOCK = 30
_LEAST_LOOKUP = 400  # for a call and enough of its result to be of use


@dataclass(frozen=True)
class Cut:
    kept: dict[int, Said]  # by position: the pinned messages, then the newest. None has any thinking
    start: int  # the position at which the newest begin
    memo: list[Said]  # it goes just before them


@dataclass(frozen=True)
class Cutter:
    messages: Sequence[Said]
    turns: Sequence[int]  # the turn that holds each message, or 0
    meter: Meter
    wording: Wording
    unstored: Collection[str] = ()  # the ids of calls that no turn holds
    # The tool as whose result the memo comes, if any: there it is least likely to be obeyed.
    courier: str = ""

    def cut(self, room: int, most: int, pinned: Iterable[int] = ()) -> Cut:
        """Down to `room` tokens, or to `most` if the pinned messages and the last round need that."""
        last = self._starts[-1]
        needed = sorted({*pinned, *range(last, len(self.messages))})
        stubs = max(int(room * STUBS), min(_LEAST_STUBS, most // 8)) if self._calls_before(last) else 0
        kept = self._fitted(needed, most - stubs - self._envelope * bool(stubs))
        spent = replay.cost(kept.values(), self.meter)
        left = min(most, max(room, spent + room // 2)) - spent

        start, _ = self._reach(left, kept)
        memo: list[Said] = []
        if start:
            left -= stubs + self._envelope * bool(stubs)
            least = min(left, int(room * RECENT))
            start, _ = self._reach(least, kept)
            pieces = working.ranked(self._calls, start)
            _, wanted = self._chosen(pieces, left - least)
            start, taken = self._reach(left - wanted, kept)
            pieces, _ = self._chosen((piece for piece in pieces if piece.call.message < start), left - taken)
            memo = self._memo(pieces, start, stubs)
        kept = {position: self._bare(position) for position in range(start, last)} | kept
        return Cut(dict(sorted(kept.items())), start, memo)

    @cached_property
    def _starts(self) -> list[int]:
        """The positions from which the rest can be sent alone, since no result there lacks its call."""
        starts, awaited = [], set[str]()
        for position, message in reversed(list(enumerate(self.messages))):
            awaited.update(str(block["tool_use_id"]) for block in message.blocks if "tool_use_id" in block)
            awaited.difference_update(str(block.get("id")) for block in message.blocks)
            if not position or (not awaited and message.role != "system"):
                starts.append(position)
        return starts[::-1]

    @cached_property
    def _results(self) -> dict[tuple[int, str], str]:
        """The IRI of each stored result, by its message's position and its call's id."""
        found, counts = {}, Counter[int]()
        for position, (message, turn) in enumerate(zip(self.messages, self.turns, strict=True)):
            for block in message.blocks:
                if turn and block["type"] == "tool_result" and block["tool_use_id"] not in self.unstored:
                    counts[turn] += 1
                    found[position, block["tool_use_id"]] = iri.result(turn, counts[turn])
        return found

    @cached_property
    def _calls(self) -> list[Call]:
        calls, uses = [], {}
        for position, message in enumerate(self.messages):
            for block in message.blocks:
                if block["type"] == "tool_use":
                    uses[block["id"]] = position, block
                elif block["type"] == "tool_result" and (made := uses.get(block["tool_use_id"])):
                    calls.append(Call(*made, block, self._iri(*made), self._iri(position, block)))
        return calls[-_REMEMBERED:]

    def _calls_before(self, start: int) -> list[Call]:
        return [call for call in self._calls if call.message < start]

    def _iri(self, position: int, block: Block) -> str:
        if block["type"] == "tool_result":
            return self._results.get((position, block["tool_use_id"]), "")
        stored = self.turns[position] and block.get("id") not in self.unstored
        return iri.block(self.turns[position]) if stored else ""

    def _bare(self, position: int) -> Said:
        """Without what is bound to the messages before it: thinking, and citations of documents."""
        message = self.messages[position]
        blocks = (
            text_block(block["text"]) if block["type"] == "text" and block.get("citations") else block
            for block in message.blocks
            if block["type"] not in THINKING
        )
        return replace(message, blocks=tuple(blocks))

    def _reach(self, room: int, kept: Collection[int]) -> tuple[int, int]:
        """The earliest start for which the messages that are not yet kept fit, and what they cost."""
        start, spent = self._starts[-1], 0
        for earlier in self._starts[-2::-1]:
            added = (self._bare(position) for position in range(earlier, start) if position not in kept)
            if (total := spent + replay.cost(added, self.meter)) > room:
                break
            start, spent = earlier, total
        return start, spent

    # The memo

    def _chosen(self, pieces: Iterable[Piece], room: int) -> tuple[list[Piece], int]:
        chosen, spent = [], 0
        for piece in pieces:
            if room - spent < _LEAST_BLOCK:
                break
            if spent + (cost := self.meter.line(defuse(piece.shown))) <= room:
                chosen.append(piece)
                spent += cost
        return chosen, spent

    def _memo(self, pieces: Collection[Piece], start: int, room: int) -> list[Said]:
        calls, quoted = self._calls_before(start), set(pieces)
        others = [call for call in calls if quoted.isdisjoint(call.pieces)]
        room -= sum(map(self.meter.line, self._unlisted(others)))
        listed = set(self._listed(others, room))
        lines = self._unlisted([call for call in others if call not in listed])
        for call in calls:
            lines += [working.stub(call)] if call in listed else [p.shown for p in call.pieces if p in quoted]
        return self._delivered(lines) if calls else []

    def _listed(self, calls: Sequence[Call], room: int) -> Iterator[Call]:
        for call in reversed(calls):
            if (room := room - self.meter.line(defuse(working.stub(call)))) < 0:
                return
            yield call

    def _unlisted(self, calls: Sequence[Call]) -> list[str]:
        if stored := [call for call in calls if call.result_iri]:
            return [self.wording.say("memo_more", first=working.stub(stored[0]), last=stored[-1].result_iri)]
        return []

    def _delivered(self, lines: Sequence[str]) -> list[Said]:
        turns = [turn for turn in self.turns if turn] or [1]
        text = quote("recalled", self.wording.say("memo", iri=iri.blocks(turns[0], turns[-1])), *lines)
        if not self.courier:
            return [Said.text("user", text)]
        call: Block = {"type": "tool_use", "id": "memo", "name": self.courier}
        call["input"] = {"query": self.wording.say("memo_query")}
        return [Said("assistant", (call,)), Said("user", (replay.tool_result("memo", text),))]

    @cached_property
    def _envelope(self) -> int:
        return replay.cost(self._delivered([]), self.meter) + self.meter.block("")

    # What is too large even alone

    def _fitted(self, positions: Sequence[int], room: int) -> dict[int, Said]:
        """These messages, with the largest blocks cut to one size so that they fit together."""
        whole = {position: self._bare(position) for position in positions}
        if replay.cost(whole.values(), self.meter) <= room:
            return whole
        whole = self._thinned(whole, max(1, room // _LEAST_LOOKUP))
        sizes = sorted(self.meter.blocks([block]) for message in whole.values() for block in message.blocks)
        smaller = enumerate(accumulate(sizes[:-1], initial=0))
        cap = max((room - spent) // (len(sizes) - count) for count, spent in smaller)
        while cap >= _LEAST_BLOCK:
            fitted = {
                position: replace(
                    message, blocks=tuple(self._within(cap, position, b) for b in message.blocks)
                )
                for position, message in whole.items()
            }
            if replay.cost(fitted.values(), self.meter) <= room:
                return fitted
            cap = int(cap * 0.8)
        raise BudgetError(
            f"The newest messages take {sum(sizes):,} tokens in {len(sizes):,} blocks, and cannot be cut to "
            f"the {max(room, 0):,} that the budget has for them. Raise the budget."
        )

    def _thinned(self, messages: dict[int, Said], most: int) -> dict[int, Said]:
        """With at most so many lookups, and one more whose result says that the rest were left out."""
        blocks = ((position, block) for position, message in messages.items() for block in message.blocks)
        surplus = [b["id"] for at, b in blocks if b["type"] == "tool_use" and not self._iri(at, b)][most:]
        if len(surplus) < 2:
            return messages
        notice = replay.tool_result(
            surplus[0], self.wording.say("calls_dropped", more=len(surplus) - 1), True
        )
        dropped, thinned = set(surplus[1:]), {}
        for position, message in messages.items():
            kept = tuple(
                notice if block.get("tool_use_id") == surplus[0] else block
                for block in message.blocks
                if _call_id(block) not in dropped
            )
            if kept or not message.blocks:
                thinned[position] = replace(message, blocks=kept)
        return thinned

    def _within(self, cap: int, position: int, block: Block) -> Block:
        if self.meter.blocks([block]) <= cap:
            return block
        place = self._iri(position, block)
        gap = self.wording.say("omitted", iri=place) if place else self.wording.say("result_dropped")
        match block["type"]:
            case "tool_result":
                room = cap - self.meter.blocks([block | {"content": ""}])
                return block | {"content": excerpt(result_text(block), room, self.meter, gap)}
            case "tool_use":
                return block | {"input": self._arguments(block, cap, gap)}
            case "text" | "image" | "document" | "search_result" | "file" | "input_audio":
                text = render([block])
                text = text if self.meter.block(text) > cap else f"{text} {gap}"
                return text_block(excerpt(text, cap - self.meter.block(""), self.meter, gap))
        return block

    def _arguments(self, call: Block, cap: int, gap: str) -> Block:
        texts = {key: v if isinstance(v, str) else to_json(v) for key, v in call["input"].items()}
        long = [key for key, text in texts.items() if self.meter.text(text) > cap / len(texts) / 2]
        if not long or len(long) * _LEAST_BLOCK > cap:
            return {"arguments": gap}
        room = cap - self.meter.blocks([call | {"input": call["input"] | dict.fromkeys(long, "")}])
        share = int(room / len(long) * 0.8)  # JSON's escapes take the rest
        return dict(call["input"]) | {key: excerpt(texts[key], share, self.meter, gap) for key in long}


def _call_id(block: Block) -> str | None:
    match block:
        case {"type": "tool_use", "id": call} | {"type": "tool_result", "tool_use_id": call}:
            return str(call)
    return None
