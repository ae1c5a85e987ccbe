"""What the caller brings to a turn, checked before anything is stored."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from harness.errors import InputError
from harness.media import Attachment, attached
from harness.messages import MAX_MESSAGE, Block
from harness.runner import prompting, tools
from harness.runner.functions import Function


@dataclass(frozen=True)
class Question:
    text: str
    user: str | None
    at: datetime | None
    functions: dict[str, Function]
    attachments: tuple[Block, ...]
    home: asyncio.AbstractEventLoop | None  # the caller's, whose clients its async tools may use

    @classmethod
    def of(
        cls,
        text: str,
        user: str | None,
        at: datetime | None,
        functions: Iterable[Callable[..., object]],
        attachments: Iterable[Attachment],
        home: asyncio.AbstractEventLoop | None = None,
    ) -> Self:
        for name, given in (("tools", functions), ("attachments", attachments)):
            if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
                raise InputError(f"`{name}` is a list, not {given!r:.60}.")
        named: dict[str, Function] = {}
        for function in map(Function.of, functions):
            if function.name in (*named, *tools.NAMES):
                raise InputError(f"There is already a tool named {function.name}. Rename yours.")
            named[function.name] = function
        return cls(prompting.checked(text), user, at, named, attached(attachments), home)

    async def call(self, call: Block) -> tuple[str, bool]:
        """The result of one of its tools, and whether that tells of a failure."""
        calling = self.functions[call["name"]].call(call["input"])
        there = self.home and asyncio.wrap_future(asyncio.run_coroutine_threadsafe(calling, self.home))
        text, failed = await (there or calling)
        if len(text) > MAX_MESSAGE:
            return f"The result has {len(text):,} characters, and the limit is {MAX_MESSAGE:,}.", True
        return text, failed
