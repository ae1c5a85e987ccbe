"""Server-sent events."""

import re
from collections.abc import AsyncIterator

_FRAME = re.compile(rb".*?\n\r?\n", re.DOTALL)


async def frames(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The events that each chunk completes, as they were written."""
    unfinished = bytearray()
    async for chunk in chunks:
        unfinished += chunk
        finished, end = [], 0
        while b"\n" in chunk and (frame := _FRAME.match(unfinished, end)):
            finished.append(bytes(frame[0]))
            end = frame.end()
        del unfinished[:end]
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
