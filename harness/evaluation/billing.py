"""What a run of requests is billed, by a simulation of the provider's prompt cache."""

from harness.evaluation.measures import parts
from harness.messages import Json, to_json
from harness.tokens import FRESH, LEAST_CACHED, READ, WRITE

LOOK_BACK = 20  # blocks that a breakpoint searches for an entry


class Cache:
    """Entries are written only at breakpoints. None expires, which is the best case for a long history."""

    def __init__(self) -> None:
        self._entries: set[int] = set()  # the hashes of prefixes

    def bill(self, request: Json) -> float:
        keys, sizes, marks = [0], [0], []
        for role, block, tokens in parts(request):
            seen = block.get("text") or to_json({k: v for k, v in block.items() if k != "cache_control"})
            keys.append(hash((keys[-1], role, seen)))
            sizes.append(sizes[-1] + tokens)
            if "cache_control" in block and sizes[-1] >= LEAST_CACHED:
                marks.append(len(keys) - 1)
        searched = (end for mark in marks for end in range(mark, max(0, mark - LOOK_BACK), -1))
        hit = max((end for end in searched if keys[end] in self._entries), default=0)
        self._entries.update(keys[mark] for mark in marks)
        read, cached = sizes[hit], sizes[max(marks, default=0)]
        return read * READ + (cached - read) * WRITE + (sizes[-1] - cached) * FRESH
