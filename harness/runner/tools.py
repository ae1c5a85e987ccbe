"""The model's memory tools. They see what their session may see, and no more."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime

from harness import iri
from harness.config import Config
from harness.context import recalled
from harness.context.excerpt import pages
from harness.context.quoting import quote
from harness.context.replay import tool_result
from harness.errors import InputError, NotFoundError
from harness.messages import Block, Json, mend
from harness.runner import reading, searching
from harness.runner.calibration import CAUTIOUS
from harness.runner.workspace import Workspace
from harness.store.session import Session
from harness.tokens import Meter
from harness.wording import Wording

NAMES = LOOKUP, SEARCH = "memory_lookup", "memory_search"
PAGE_SHARE = 0.35  # of the budget that the fixed part leaves, so that two pages fit beside a question
_SEARCH_HITS = 12


def definitions(wording: Wording) -> list[Json]:
    def tool(name: str, description: str, **properties: str) -> Json:
        types = {key: {"type": kind} for key, kind in properties.items()}
        schema = {"type": "object", "properties": types, "required": list(types)[:1]}
        return {"name": name, "description": wording.say(description), "input_schema": schema}

    return [
        tool(LOOKUP, "lookup_tool", iri="string", page="integer"),
        tool(SEARCH, "search_tool", query="string", since="string", until="string"),
    ]


def page_size(config: Config, meter: Meter, budget: int, fixed: int = 0) -> int:
    """In tiktoken's tokens, like `fixed`. A low learnt ratio is ignored, so pages keep their numbers."""
    ratio = max(meter.narrow, meter.wide, CAUTIOUS if config.context.budget.token_ratio == "auto" else 0)
    return max(20, int((budget / ratio - fixed) * PAGE_SHARE))


@dataclass(frozen=True)
class Tools:
    workspace: Workspace
    session: Session
    asking: int  # the open turn
    now: datetime
    page: int  # the most that one result takes, in tiktoken's tokens
    looked_up: list[str]  # the IRIs that were read, which it adds to
    held: Callable[[], AbstractContextManager[object]]  # the lock, with the asker's branch the current one

    def answer(self, call: Block) -> Block:
        """A call that cannot be answered gets an error that helps the model to try again."""
        try:
            match call["name"], call["input"]:
                case "memory_lookup", {"iri": str(target)} as arguments:
                    text = self._lookup(mend(target), arguments.get("page") or 1)
                case "memory_search", {"query": str(query)} as arguments:
                    text = self._search(query, arguments.get("since"), arguments.get("until"))
                case _:
                    raise InputError(
                        f'The tools are {LOOKUP}(iri="block-003", page=1) and {SEARCH}(query="…").'
                    )
        except (InputError, NotFoundError) as error:
            return tool_result(
                call["id"], self.workspace.wording.say("lookup_failed", error=error), failed=True
            )
        return tool_result(call["id"], text)

    def refuse(self, call: Block) -> Block:
        return tool_result(call["id"], self.workspace.wording.say("lookups_spent"), failed=True)

    def _lookup(self, target: str, page: object) -> str:
        address = iri.parse(target, within=self.session.name)
        with self.held():
            text = reading.lookup(self.workspace, address, self.session.scope, self.now)
        if address.turn is None:
            text = text.replace(self.session.iri + "/", "")
        parts = pages(text, self.page)
        if not str(page).isdecimal() or not 1 <= (number := int(str(page)[:9])) <= len(parts):
            raise InputError(f"{target} has pages 1 to {len(parts)}.")
        self.looked_up.append(address.iri)
        footer = "lookup_more" if number < len(parts) else "lookup_last"
        position = self.workspace.wording.say(footer, page=number, pages=len(parts), next=number + 1)
        return quote("recalled", parts[number - 1]) + (f"\n{position}" if len(parts) > 1 else "")

    def _search(self, query: str, since: object, until: object) -> str:
        period = searching.period(since, until)
        hits = searching.from_inside(
            self.workspace, self.session, query, period, self.now, _SEARCH_HITS, self.held()
        )
        own = self.session.name, self.asking  # the question finds itself, which tells the model nothing
        others = ((hit,) for hit in hits if (hit.session, hit.turn) != own or hit.offset or hit.message)
        chosen, _ = recalled.choose(others, self.page, self.session.name, Meter())
        self.looked_up.extend(hit.iri for hit in chosen)
        return (
            recalled.show(chosen, "", self.session.name)
            if chosen
            else self.workspace.wording.say("search_empty")
        )
