"""Text that is hard on tokenizers and patterns. Each function gives the same `size` characters every time."""

import base64
import random
from collections.abc import Callable, Sequence

Maker = Callable[[int], str]

_HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 3000)]
_MARKS = [chr(code) for code in range(0x300, 0x370)]
_EMOJI = ["😀", "🎉", "👍🏽", "👨‍👩‍👧‍👦", "🇳🇴", "❤️"]


def _repeated(unit: str) -> Maker:
    """Between two letters, since a message of nothing but white space is refused."""
    return lambda size: f"x{(unit * size)[: size - 2]}x"


def _drawn(pieces: Sequence[str]) -> Maker:
    return lambda size: "".join(random.Random(0).choices(pieces, k=size))[:size]


def _base64(size: int) -> str:
    return base64.b64encode(random.Random(0).randbytes(size)).decode()[:size]


def _minified(size: int) -> str:
    code = 'function f{0:x}(e,t){{var n=e.key||"k{0}";return t.token=n?e[{0}]:null,t.map(r=>r.id+1)}};'
    return "".join(code.format(number) for number in range(size // 80 + 1))[:size]


HARD_TEXT: dict[str, Maker] = {
    "letter": _repeated("a"),
    "space": _repeated(" "),
    "newline": _repeated("\n"),
    "digit": _repeated("7"),
    "dash": _repeated("-"),
    "quote": _repeated('"'),
    "one_han": _repeated("中"),
    "piled_marks": _repeated("\u0301\u0316"),
    "base64": _base64,
    "minified": _minified,
    "chinese": _drawn(_HAN),
    "marks": _drawn(["a", *_MARKS]),
    "emoji": _drawn(_EMOJI),
}
