"""Thinking blocks, signed over everything that came before them.

A signature holds a digest of the prompt so far without its thinking, a digest of the thinking
block before it, and a seal over both and its own text. So thinking can be left out from either
end, but not from the middle.
"""

from hashlib import blake2b

from .prompt import THINKING, digest, fingerprint, parts


def sign(body, content):
    """Signs, in place, the thinking in the content of a reply to body."""
    if any(block["type"] in THINKING for block in content):
        answered = body | {"messages": [*body["messages"], {"role": "assistant", "content": content}]}
        for part, prefix, previous in _thoughts(parts(answered)):
            if any(part.block is block for block in content):
                part.block[_field(part.block)] = f"{prefix}.{previous}.{_seal(part.block, prefix, previous)}"


def broken(found, *, bound):
    """Yields a complaint for each thinking block that was altered or, if bound, moved."""
    if not any(part.block.get("type") in THINKING for part in found):
        return
    for (path, _, block), prefix, previous in _thoughts(found):
        *signed, seal = block[_field(block)].split(".")
        if len(signed) != 2 or seal != _seal(block, *signed):
            yield f"{path}: Invalid `{_field(block)}` in `{block['type']}` block"
        elif bound and (signed[0] != prefix or previous not in ("", signed[1])):
            yield f"{path}: this `{block['type']}` block is bound to a different conversation"


def _thoughts(found):
    """Each thinking part, with the digests of its prefix and of the thinking before it."""
    prefix, previous = blake2b(digest_size=12), ""
    for part in found:
        if part.block.get("type") in THINKING:
            yield part, prefix.hexdigest(), previous
            previous = digest(part.block[_field(part.block)])
        elif not part.block.get("defer_loading"):
            prefix.update(fingerprint(part, key_order=False).encode())


def _field(block):
    return "signature" if block["type"] == "thinking" else "data"


def _seal(block, prefix, previous):
    return digest("seal", prefix, previous, block.get("thinking", ""))
