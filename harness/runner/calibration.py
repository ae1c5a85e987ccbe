"""Learning from `usage` how each model counts, so that the budget holds in the provider's tokens."""

import json
import logging
import math
import time
from collections.abc import Iterator

from harness import tokens
from harness.config.schema import Budget
from harness.errors import PromptTooLongError
from harness.messages import Block, Json, listed, text_block, to_json
from harness.store.graph import Graph
from harness.tokens import Meter

CAUTIOUS = 1.8  # the most that current models are thought to count per tiktoken token
WILDEST = 5  # no tokenizer counts more; such a figure is a mistake, or includes a gateway's own prompt
TOOL_PREAMBLE = 350  # what a provider may add for tool use, until a real count has covered it
MARGIN = 1.15  # code counts for more than the prose that was measured
LEAST_MARGIN = 1.05
PURE = 0.75  # a request teaches the ratio of ASCII or of Chinese if at least this much of it is one of them
PICTURES = 0.05  # their tokens are only a bound, so a larger share of them would hide a part of the ratio
LEAST_GUESS = 1500  # tokens; no window is smaller, whatever a refusal without numbers suggests
SHRUNK_FOR = 3600  # seconds, after which the whole budget is tried again
FADING = 0.02  # how fast a high ratio is forgotten, per request

log = logging.getLogger("harness")


class Calibration:
    def __init__(self, graph: Graph, settings: Budget) -> None:
        self._graph = graph
        self._settings = settings
        self._peaks: dict[str, dict[str, float]] = json.loads(graph.setting("tokenRatios") or "{}")
        self._ceilings: dict[str, tuple[int, float]] = {}  # each with the time at which it lapses

    def budget(self, model: str) -> int:
        ceiling, until = self._ceilings.get(model, (0, 0.0))
        return ceiling if time.monotonic() < until else self._settings.max_input_tokens

    def meter(self, model: str) -> Meter:
        if self._settings.token_ratio != "auto":
            return Meter(self._settings.token_ratio, self._settings.token_ratio)
        peaks = {script: _padded(peak) for script, peak in self._peaks.get(model, {}).items()}
        unknown = max([CAUTIOUS, *peaks.values()])
        return Meter(peaks.get("narrow", unknown), peaks.get("wide", unknown), 0 if peaks else TOOL_PREAMBLE)

    def learn(self, request: Json, counted: int) -> None:
        """`counted` is the provider's size of `request`, or 0 if it gave none."""
        automatic = self._settings.token_ratio == "auto"
        if counted > self._settings.max_input_tokens:
            log.warning(
                "The provider counted %d tokens, over the budget of %d. %s",
                counted,
                self._settings.max_input_tokens,
                "Later requests allow for it." if automatic else "Raise context.budget.token_ratio.",
            )
        self.observe(request, counted)

    def observe(self, request: Json, counted: int) -> None:
        """Like `learn`, for a request that has another budget."""
        if self._settings.token_ratio == "auto" and counted:
            self._observe(request["model"], list(_blocks(request)), counted)

    def adopt(self, peaks: dict[str, dict[str, float]]) -> None:
        """Take another store's ratios, for the models that this one has not measured."""
        self._peaks = peaks | self._peaks
        self._graph.configure(tokenRatios=json.dumps(self._peaks))

    def shrink(self, request: Json, estimate: int, error: PromptTooLongError) -> None:
        """The provider's window is smaller than our budget, or it counts more than we thought, or both."""
        model = request["model"]
        ceiling = max(estimate * 0.7, LEAST_GUESS)
        if error.tokens and error.maximum:  # on a local server the reply shares the window
            ceiling = error.maximum * 0.8 * min(1, estimate / error.tokens)
        self._ceilings[model] = min(self.budget(model), int(ceiling)), time.monotonic() + SHRUNK_FOR
        log.warning("The prompt was too long for %s. Its budget is now %d tokens.", model, self.budget(model))

    def _observe(self, model: str, blocks: list[Block], counted: int) -> None:
        before, pictured = self.meter(model), sum(map(tokens.pictured, blocks))
        underrated = counted > before.blocks(blocks) + before.overhead
        if not blocks or (pictured > counted * PICTURES and not underrated):
            return
        counted, texts = counted - pictured, list(map(tokens.billable, blocks))
        sizes = [tokens.count(text) + tokens.PER_BLOCK for text in texts]
        ratio = min(counted / sum(sizes), WILDEST)
        wide = sum(
            size * tokens.wide_share(text, size) for text, size in zip(texts, sizes, strict=True)
        ) / sum(sizes)
        if counted < min(1000, self._settings.max_input_tokens / 2) and not underrated:
            return  # a provider's fixed additions would pass for its ratio
        scripts = ["wide"] if wide >= PURE else ["narrow"] if wide <= 1 - PURE else []
        peaks = self._peaks.setdefault(model, {})
        for script in scripts or (["narrow", "wide"] if underrated else []):
            peak = peaks.get(script, ratio)
            peaks[script] = max(ratio, peak + (ratio - peak) * FADING)
        if self.meter(model) != before:
            self._graph.configure(tokenRatios=to_json(self._peaks))


def _padded(peak: float) -> float:
    """In steps of 0.05, so that it seldom changes."""
    return math.ceil(min(peak * MARGIN, max(CAUTIOUS, peak * LEAST_MARGIN)) * 20) / 20


def _blocks(request: Json) -> Iterator[Block]:
    if request.get("tools"):
        yield text_block(to_json(request["tools"]))
    for content in (request.get("system"), *(message["content"] for message in request["messages"])):
        yield from listed(content)
