"""Server-sent events."""

from collections.abc import AsyncIterator


async def data(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each event. Lines are split as bytes, since text would also split at U+2028 in JSON."""
    unfinished = bytearray()
    lines: list[bytes] = []
    async for chunk in chunks:
        unfinished += chunk
        if b"\n" not in chunk:
            continue
        *finished, unfinished = unfinished.split(b"\n")
        for line in finished:
            if line.startswith(b"data:"):
                lines.append(bytes(line[5:].strip()))
            elif lines and not line.strip():
                yield b"\n".join(lines)
                lines = []
    if lines:
        yield b"\n".join(lines)
