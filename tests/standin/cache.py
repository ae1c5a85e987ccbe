"""The prompt cache: prefixes are stored at breakpoints, and found again from breakpoints."""

import json
from hashlib import blake2b

from .models import MODELS
from .prompt import fingerprint, markers, parts, walk

LOOK_BACK = 20
SECONDS = {"5m": 300, "1h": 3600}


def usage(fresh=0, read=0, written=None):
    written = written or dict.fromkeys(SECONDS, 0)
    return {
        "input_tokens": fresh,
        "cache_creation_input_tokens": sum(written.values()),
        "cache_read_input_tokens": read,
        "cache_creation": {f"ephemeral_{ttl}_input_tokens": tokens for ttl, tokens in written.items()},
        "output_tokens": 0,
    }


class Cache:
    def __init__(self):
        self.now = 0  # stands still unless a test moves it
        self._entries = {}  # prefix -> (last used, lifetime)

    def use(self, body, sizes):
        """Reads and writes the cache for a valid request, whose size after each part is in sizes."""
        found, minimum = parts(body), MODELS[body["model"]].cache_minimum
        marked = [(i, ttl) for i, ttl in markers(found, body.get("cache_control")) if sizes[i] >= minimum]
        if not marked:
            return usage(fresh=sizes[-1])
        keys = list(_prefixes(body, found))
        hits = [i for end, _ in marked for i in _look_back(found, end) if self._holds(keys[i])]
        read = cached = max((sizes[i] for i in hits), default=0)
        if hits:
            longest = keys[max(hits)]
            self._entries[longest] = self.now, self._entries[longest][1]
        written = dict.fromkeys(SECONDS, 0)
        for i, ttl in marked:
            lifetime = self._entries[keys[i]][1] if self._holds(keys[i]) else SECONDS[ttl]
            self._entries[keys[i]] = self.now, lifetime
            written[ttl] += max(0, sizes[i] - cached)
            cached = max(cached, sizes[i])
        return usage(sizes[-1] - cached, read, written)

    def _holds(self, key):
        used, lifetime = self._entries.get(key, (0, 0))
        return self.now < used + lifetime


def _prefixes(body, found):
    """A key for the prompt up to each part, including the settings that its section depends on."""
    inner = [block for part in found for block in walk(part.block)]
    cites = any(block.get("type") == "document" and block.get("citations") for block in inner)
    images = any(block.get("type") == "image" for block in inner)
    system = [body.get("speed"), cites]
    effort = body.get("output_config", {}).get("effort")
    messages = json.dumps([system, images, effort, body.get("tool_choice"), body.get("thinking")])
    settings = {"tools": "", "prompt": json.dumps(system)}
    prefix = blake2b(repr(MODELS[body["model"]]).encode(), digest_size=12)
    for part in found:
        prefix.update((settings.get(part.role, messages) + fingerprint(part, key_order=True)).encode())
        yield prefix.digest()


def _look_back(found, end):
    """The indexes that a breakpoint searches. A run of tool calls, or of results, is one position."""
    positions, later = 0, None
    for i in range(end, -1, -1):
        kind = found[i].block.get("type")
        positions += not (kind == later and kind in ("tool_use", "tool_result"))
        if positions > LOOK_BACK:
            return
        later = kind
        yield i
