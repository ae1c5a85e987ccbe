"""The requests of one open turn: they only grow, until the budget forces a cut."""

from collections.abc import Iterator
from dataclasses import replace

from harness.context import replay
from harness.context.assemble import Assembly
from harness.context.excerpt import clip
from harness.context.prompt import with_rounds
from harness.context.replay import Said, tool_result
from harness.errors import BudgetError
from harness.messages import THINKING, Block, Json

_ROUNDS_SHARE = 0.8  # of what the prompt can give up; the rest keeps some history in view


class Rounds:
    def __init__(self, assembly: Assembly) -> None:
        self.prompt = assembly.prompt()
        self._assembly = assembly
        self._said: list[Said] = []

    @property
    def tokens(self) -> int:
        return self.prompt.tokens + replay.cost(self._said, self._assembly.meter)

    @property
    def request(self) -> Json:
        return with_rounds(self.prompt.request, self._said)

    def add(self, asked: list[Block], results: list[Block]) -> None:
        kept = tuple(block for block in asked if block["type"] != "text" or block["text"].strip())
        self._said += [Said("assistant", kept), Said("user", tuple(results))]
        if self.tokens > self._assembly.budget:
            self._assembly = replace(self._assembly, frame=self.prompt.frame, refreeze=False)
            self._cut()

    def shrink(self, budget: int) -> None:
        self._assembly = replace(self._assembly, budget=budget)
        self._cut()

    def _cut(self) -> None:
        """Recall gives way first, then history, then the oldest results. Thinking survives no cut."""
        self._said = [
            Said(m.role, tuple(b for b in m.blocks if b["type"] not in THINKING)) for m in self._said
        ]
        room = int(self._assembly.spare * _ROUNDS_SHARE)
        for smaller in self._ever_smaller(room):
            if replay.cost(smaller, self._assembly.meter) <= room:
                self._said = smaller
                self.prompt = self._assembly.prompt(reserve=replay.cost(smaller, self._assembly.meter))
                return
        raise BudgetError(
            f"The model's tool calls do not fit the {room:,} tokens that the budget of "
            f"{self._assembly.budget:,} has for them. Raise context.budget.max_input_tokens."
        )

    def _ever_smaller(self, room: int) -> Iterator[list[Said]]:
        said, meter, wording = list(self._said), self._assembly.meter, self._assembly.wording
        yield said
        stub = wording.say("result_dropped")
        for position in range(1, len(said) - 2, 2):
            said[position] = Said(
                "user", tuple(tool_result(b["tool_use_id"], stub) for b in said[position].blocks)
            )
            yield said
        asked, answered = said[-2:]
        asked = Said("assistant", tuple(block for block in asked.blocks if block["type"] == "tool_use"))
        yield [asked, answered]
        results = list(answered.blocks)
        for position, result in reversed(list(enumerate(results))):
            others = meter.blocks(
                [*asked.blocks, *results[:position], *results[position + 1 :], result | {"content": ""}]
            )
            results[position] = result | {"content": clip(result["content"], room - others - 2, meter, stub)}
            yield [asked, Said("user", tuple(results))]
