"""Server-sent events."""

import re
from collections.abc import AsyncIterator
from itertools import pairwise

from harness.errors import ProviderError

MAX_REPLY = 128 << 20  # bytes; a stream takes about 200 for a token

_BLANK_LINE = re.compile(rb"\n\r?\n")


async def limited(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > MAX_REPLY:
            raise ProviderError(
                f"The reply is over {MAX_REPLY >> 20} MB. Check the server at provider.base_url."
            )
        yield chunk


async def frames(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The events that each chunk completes, as they were written."""
    unfinished = bytearray()
    async for chunk in limited(chunks):
        searched = max(0, len(unfinished) - 2)  # a blank line may begin in the chunk before
        unfinished += chunk
        ends = [0, *(blank.end() for blank in _BLANK_LINE.finditer(unfinished, searched))]
        finished = [bytes(unfinished[start:end]) for start, end in pairwise(ends)]
        del unfinished[: ends[-1]]
        yield finished
    if unfinished.endswith(b"\n"):
        yield [bytes(unfinished) + b"\n"]


def payload(frame: bytes) -> bytes:
    """Lines are split as bytes, since text would also split at U+2028 in JSON."""
    return b"\n".join(line[5:].strip() for line in frame.split(b"\n") if line.startswith(b"data:"))


async def data(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each event that has any."""
    async for finished in frames(chunks):
        for each in filter(None, map(payload, finished)):
            yield each
