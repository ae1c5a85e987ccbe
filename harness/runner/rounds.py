"""The requests of one open turn: they only grow, until the budget forces a cut."""

from collections.abc import Sequence
from dataclasses import replace

from harness import iri
from harness.context import replay
from harness.context.assemble import Assembly
from harness.context.cut import LOW_WATER, Cutter
from harness.context.excerpt import excerpt
from harness.context.prompt import with_rounds
from harness.context.replay import Said
from harness.messages import Block, Json
from harness.runner.question import Question
from harness.runner.tools import SEARCH

_ROUNDS_SHARE = 0.8  # of what the prompt can give up; the rest keeps some history in view
_DOCUMENTS_SHARE = 0.6  # likewise, for documents of text


class Rounds:
    def __init__(self, assembly: Assembly, question: Question) -> None:
        self._number, self._functions = assembly.past.last + 1, question.functions
        signed = assembly.config.provider.protocol != "anthropic"  # such a server may know its own calls
        self._courier = SEARCH if assembly.tools and not signed else ""
        offered = [*assembly.tools, *(function.definition for function in question.functions.values())]
        assembly = replace(assembly, tools=offered)
        self.assembly = replace(assembly, attachments=self._attached(assembly, question.attachments))
        self.prompt = self.assembly.prompt()
        self._all: list[Said] = []
        self._sent: list[Said] = []

    @property
    def tokens(self) -> int:
        return self.prompt.tokens + replay.cost(self._sent, self.assembly.meter)

    @property
    def request(self) -> Json:
        return with_rounds(self.prompt.request, self._sent)

    def add(self, asked: list[Block], results: list[Block]) -> None:
        kept = tuple(block for block in asked if block["type"] != "text" or block["text"].strip())
        round_ = [Said("assistant", kept), Said("user", tuple(results))]
        self._all += round_
        self._sent += round_
        if self.tokens > self.assembly.budget:
            self.assembly = replace(self.assembly, frame=self.prompt.frame, refreeze=False)
            self._cut()

    def shrink(self, budget: int) -> None:
        self.assembly = replace(self.assembly, budget=budget)
        self._cut()

    def _cut(self) -> None:
        """Recall gives way first, then history, then the oldest rounds. Thinking survives no cut.

        Lookups soon end, so they take only what they need. The caller's tools get room for many rounds more.
        """
        assembly, most = self.assembly, int(self.assembly.spare * _ROUNDS_SHARE)
        if self._all:
            calls = (block for said in self._all for block in said.blocks if block["type"] == "tool_use")
            unstored = {call["id"] for call in calls if call["name"] not in self._functions}
            turns = [self._number] * len(self._all)
            cutter = Cutter(self._all, turns, assembly.meter, assembly.wording, unstored, self._courier)
            cut = cutter.cut(int(most * LOW_WATER) if self._functions else most, most)
            self._sent = [*cut.memo, *cut.kept.values()]
        self.prompt = assembly.prompt(most if self._functions else replay.cost(self._sent, assembly.meter))

    def _attached(self, assembly: Assembly, blocks: Sequence[Block]) -> list[Block]:
        """Documents of text share the room that the others leave, which cannot be cut."""
        meter, gap = assembly.meter, assembly.wording.say("omitted", iri=iri.block(self._number))
        texts = {
            n: block["source"]["data"] for n, block in enumerate(blocks) if block["source"]["type"] == "text"
        }
        others = meter.blocks(block for n, block in enumerate(blocks) if n not in texts)
        room, fitted = int((assembly.spare - others) * _DOCUMENTS_SHARE) if texts else 0, list(blocks)
        for done, n in enumerate(sorted(texts, key=lambda n: len(texts[n]))):
            text = excerpt(texts[n], room // (len(texts) - done), meter, gap)
            fitted[n] = blocks[n] | {"source": blocks[n]["source"] | {"data": text}}
            room -= meter.text(text)
        return fitted
