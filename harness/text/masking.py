"""Replaces credentials with "[masked]", and leaves ordinary text and code whole.

A credential gives itself away by its shape (sk-..., a PEM block, user:password@host) or by its name
(`password = ...`). Names are far more common than secrets, so a named value must also look like one.

This runs on every write. Each search waits for a cheap cue, and each repeat is bounded or cannot
be entered twice, so the time is linear in the length of the text.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

MASK = "[masked]"

_KEY_SHAPES = (
    r"sk-(?:ant|proj|test|live|or|svcacct|admin)-[\w-]{12,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-(?=[\w-]{0,40}?[A-Z0-9]\w{7})[\w-]{17,}|sk-\w{20,}",  # their many imitators; not sk-fading-circle
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}[\w-]|GOCSPX-[\w-]{20,}",  # Google
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|LTAI\w{16,}|AKID\w{28,}",  # AWS, Alibaba, Tencent
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt|ptt)-[\w-]{20,}",  # GitHub, GitLab
    r"(?:xox[a-z]|xapp)-\d[\w-]{14,}",  # Slack
    r"[sr]k_(?:live|test)_[^\W_]{12,}|whsec_\w{20,}",  # Stripe
    r"(?:hf_|npm_|gsk_|r8_|xai-|pplx-|shpat_|dop_v1_)[^\W_]{28,}",  # Hugging Face, npm, Groq and others
    r"pypi-AgE[\w-]{20,}|SG\.[\w-]{20,30}\.[\w-]{30,}",  # PyPI, SendGrid
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JSON Web Tokens
)
# A key starts a word, where Chinese is no part of one, or follows an escape such as \n or %3D.
_KEY_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%3D|%20))"
_KEY = re.compile(rf"{_KEY_START}(?:{'|'.join(_KEY_SHAPES)})", re.ASCII)
# Turns what a key is made of into "x", to find runs long enough to hold one faster than a regex can.
_KEY_BYTES = bytes(ord("x" if re.match(rb"[\w.-]", bytes([byte])) else " ") for byte in range(256))
_LONG_RUN = re.compile(b"x" * 20 + b"x*")

_BREAK = r"(?:\s|\\{1,4}[nr])"  # a line break may be escaped
_PEM_BEGIN = rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}*+"
_PEM = _PEM_BEGIN + (
    rf"((?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}+{_BREAK}++)*+"
    rf"[\w+/=]{{8,}}+(?:{_BREAK}++[\w+/=]{{16,}}+)*+"  # full lines
    rf"(?:(?:{_BREAK}++[\w+/=]++){{1,2}}(?={_BREAK}*+(?:-----END|\Z)))?)"  # a short last one, or a cut
)
_PEM_LISTING = _PEM_BEGIN + r"(?=[^-]{0,40}?[\w+/]{40})([^-]*[\w+/=])(?<!\\[nr])[^-]{0,20}-----END"
# Places where group 1 is a secret, each after the lower-case cue that makes it worth trying.
_PLACES = [
    (cue, re.compile(pattern, re.ASCII))
    for cue, pattern in (
        ("-----begin", _PEM),
        ("-----begin", _PEM_LISTING),  # with its lines quoted or numbered
        ("://", r"://[^\s:/?#\"'\[]{0,100}+:(?!\d++[/?#,])([^\s/\"'`]{1,200})@[\w\[]"),  # user:PASSWORD@host
        ("://", r"://\w{1,100}+:(?!\d++[/?#,])([^\s@\"'`]{1,100})@\w"),  # a slash in that password
        ("://", r"://(?=[\w-]{0,40}\d)([\w-]{20,200}+)@\w"),  # TOKEN@host
        ("</", r"<(?i:\w{0,20}(?:password|secret|token|api_?key))>([^\s<]{4,200})</"),
        (
            "pass",
            r"(?m)^(?:export )?[A-Z_]{0,40}PASS(?:WORD|WD)?=(?=\S{0,60}\d)([^\s\"'`$]{4,200}[^\s\"'`$,;)])$",
        ),
        ("://", r"[?&](?:key|sig|auth|(?:X-Amz-|X-Goog-)?[Ss]ignature)=([\w%+/=.-]{12,})"),  # a signed URL
        ("://", r"hooks\.slack\.com/services/\w++/\w++/(\w+)"),
        ("bearer ", r"(?i:bearer) (?=[\w.-]{0,40}\d|\w{20})([\w.~+/-]{7,}[\w+/]=*)"),
        ("curl ", r" (?:-u ?|--user[ =])[\"']?[\w.@-]{1,100}+:(?!\d+\s)([^\s\"'`]+)"),  # -u user:PASSWORD
        ("mysql", r"mysql\w{0,5} [^\n]{0,100}?(?<= )-p[\"']?([^\s\"'`]{4,})"),  # -pPASSWORD
    )
]

_CUES = ("pass", "pwd", "secret", "token", "key", "authorization", "密码", "口令", "密钥", "秘钥", "令牌")
# How the name of a secret ends. People choose the first kind, so any word may be its value.
_NAME = r"""(?i: (?P<chosen> pass(?:word|wd|phrase|code) | pwd | secret(?:[_-]?key(?:_base)?)? | 密码 | 口令
                           | (?<=[_-])pass )
              | token | authorization | 密钥 | 秘钥 | 令牌
              | (?P<key>key)
            )(?i: _?\d | _prod | _dev | _test )?"""
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.ASCII | re.VERBOSE)
# "key" is an everyday word, and counts only after one of these, or as in MAPS_KEY.
_KEY_KIND = re.compile(
    r"(?i:api|access|private|auth|app|account|signing|encryption|master|license|subscription)[ _-]?\Z"
    r"|[A-Z]_\Z"
)
_SCHEME = re.compile(r"(?i:bearer|basic|token)[ ]")
_NAMED_VALUE = re.compile(
    rf"""(?P<name>{_NAME})
    (?: (?:\\?["'`]\]?|\*\*)? (?::[ ]?(?i:str|string)(?=[ ]?=))?            # a closing quote, a type
        (?P<sign>[ \t]{{0,20}}(?::=|=>|[=:：])(?:\*\*(?=[ ]))?[ \t]{{0,20}})
      | (?P<said>(?:[ ](?:for|to|of|on)(?:[ ][\w.@-]{{1,30}}){{1,3}}?)?     # password (for the db) is
                 [ ](?:is|was|to)(?:[ ]now)?:?[ ]
          | [ ]?(?:就?是|为|(?:改|换|设置?)[成为]了?)[:：]?[ ]? | (?<=[码令钥牌])[ ]?)
      | [ ]                                                                 # --password VALUE
    )
    (?P<quote>(?P<escape>\\?)(?P<mark>["'`“‘「]))? (?P<scheme>{_SCHEME.pattern})?
    (?(quote) (?P<quoted>(?:\\.|[^\n\\])*?) (?:(?P=escape)(?P=mark)|[”’」]|\\?(?=\n|\Z))
            | (?P<bare>(?:(?!["'`\\,;()\[\]<>]|&\w{{1,30}}=)[!-~])++)
    )""",
    re.ASCII | re.VERBOSE,
)
_FLAG = re.compile(r"(?<!\S)--[\w-]+\Z")
_QUANTITY = re.compile(r"(?i)(?:max|min|num|per|total)_?token\Z")
_YAML_KEY = re.compile(r"(?:^|\n|\\n)[ -]*+(?:[a-z_.-]++|[A-Z_]++)\Z")
_LINE_END = re.compile(r"[ \t]*(?:[\r\n#]|\\n|\Z)")

_PLACEHOLDER = re.compile(
    r"[\Wx]*+\Z|.*(?:\.\.\.|…|\*\*\*|xxxx)"  # blanked or cut short
    r"|.*(?:\$[{(]|\{\{)|(?:<.*>|\[.*\]|\{\w.*|%\w+%|%\(\w+\)s|\$[a-z_]+|(?-i:\$[A-Z_\d]+))\Z"  # a template
    r"|\s*[),;]|\s*\+\s*[\w.]+\s*[+),;]"  # code after a string that ends in a name: "password=" + typed)
    r"|(?:.*[\W_])?(?:your(?![a-z]*\d)|你的|placeholder|redacted)|.*[_-]here\Z"
    r"|(?:(?:my|new|old|the|some|user|wrong|(?:in)?valid|api|access|client|db|jwt|csrf"  # a name for a value
    r"|secret|pass(?:word)?|token|key)[ _-]?)+\d?\Z|(?-i:[A-Z_]+_(?:PASSWORD|SECRET|TOKEN|KEY))\Z"
    r"|(?:string|text|number|bool|boolean|bytes|secretstr|true|false|none|null|undefined"  # a type, a setting
    r"|required|optional|empty|hidden|inherit|options?|flag|argument|#[\da-f]{6})\Z"
    r"|(?:\d{1,4}-?(?:bits?|bytes?|char\w*|digits?)|(?:aes|sha|rsa|[hre]s|base)-?\d+)\b",  # 256-bit, SHA256
    re.IGNORECASE,
)
_PATH = re.compile(r"(?:~|\.\.?|/[a-z][a-z_.-]+|/Users)/|\w+://")
_VARIABLE = re.compile(
    r"[*&$!]?[A-Za-z_]\w{0,24}(?:(?:\??\.|->|::)[A-Za-z_]\w{0,24})+!?\Z"  # request.form.password
    r"|(?:[a-z]+\d?(?:_[a-z]+\d?)+|[A-Z]+(?:_[A-Z]+\d?)+|[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})+)\Z"  # a_b, A_B, aBcd
)
# A sentence about a password, as opposed to a passphrase.
_PROSE = re.compile(
    r"(?i)(?:pass|secret)(?!.*\d\Z)|\b(?:is|be|not|must|enter|required|invalid)\b|^\s|\s$|[^ -~]"
)
# Letters mixed with digits or symbols, a PIN, or too long for a word.
_UNLIKE_A_WORD = re.compile(r"[A-Za-z][_-]?[\d!@#$%^&*+]|[\d!@#$%^&+][A-Za-z]|\A\d{6,}\Z|[A-Za-z]{20}")
_MASKED = re.compile(re.escape(MASK))

_STRUCTURAL = {"type", "id", "tool_use_id", "name", "signature", "encrypted_content", "encrypted_index"}


class Masker:
    """`patterns` are the user's own regexes. Each masks its group 1, or without one the whole match."""

    def __init__(self, patterns: Sequence[str] = (), *, known: bool = True) -> None:
        self._known = known  # whether to look for the usual kinds too
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def text(self, text: str) -> str:
        """`text` without its credentials: the same object if it has none."""
        while spans := [(start, end) for start, end in self._spans(text) if start < end]:
            if (masked := _cover(text, spans)) == text:
                break
            text = masked  # Once more, as a mask can change how its neighbours read.
        return text

    def block(self, block: dict[str, Any]) -> dict[str, Any]:
        """A masked copy of a Messages API content block, keeping its identifiers and binary data."""
        binary = block.get("type") in ("base64", "redacted_thinking")
        return {
            key: value
            if key in _STRUCTURAL or (binary and key == "data")
            else self._value(value, key, blocks=key in ("content", "source", "citations"))
            for key, value in block.items()
        }

    def _value(self, value: Any, key: str, blocks: bool = False) -> Any:
        """Only blocks have structural fields: in a tool's input, "name" and "id" are data like any other."""
        if isinstance(value, list | tuple):
            return [self._value(item, key, blocks) for item in value]
        if isinstance(value, dict):
            if blocks and "type" in value:
                return self.block(value)
            return {self._value(name, ""): self._value(item, str(name)) for name, item in value.items()}
        if (
            self._known
            and isinstance(value, str | int)
            and (name := _SECRET_NAME.search(key))
            and not _is_any_key(name)
        ):
            scheme = found[0] if (found := _SCHEME.match(str(value))) else ""
            if _is_secret(str(value).removeprefix(scheme), literal=bool(name["chosen"] or scheme)):
                return scheme + MASK
        return self.text(value) if isinstance(value, str) else value

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for pattern in self._patterns:
            yield from (match.span(1 if pattern.groups else 0) for match in pattern.finditer(text))
        if not self._known:
            return
        plain = text.encode("ascii", "replace")  # one byte a character, so offsets carry over
        lower = plain.lower().decode()
        for run in _LONG_RUN.finditer(plain.translate(_KEY_BYTES)):
            yield from (key.span() for key in _KEY.finditer(text, *run.span()))
        for cue, pattern in _PLACES:
            if cue in lower:
                yield from (m.span(1) for m in pattern.finditer(text) if not _PLACEHOLDER.match(m[1][:200]))
        for cue in _CUES:
            if cue in (haystack := lower if cue.isascii() else text):
                yield from _named_secrets(text, haystack, cue)


def _is_any_key(name: re.Match[str]) -> bool:
    """Whether the name is a "key" that could as well be a dictionary's or a keyboard's."""
    return bool(name["key"]) and not _KEY_KIND.search(name.string, max(0, name.start() - 13), name.start())


def _named_secrets(text: str, haystack: str, cue: str) -> Iterator[tuple[int, int]]:
    at = -1
    while (at := haystack.find(cue, at + 1)) >= 0:
        if match := _NAMED_VALUE.match(text, at):
            if span := _secret_in(match):
                yield span
            at = max(at, match.end() - 200)  # A value may hold another name, but a long one is read once.


def _secret_in(match: re.Match[str]) -> tuple[int, int] | None:
    """Where the value is in `name = value` or "name is value", if it is a secret."""
    text, name, sign, said = match.string, match["name"], match["sign"] or "", match["said"] is not None
    before = text[max(0, match.start() - 40) : match.end("name")]
    flag = bool(_FLAG.search(before))
    if not (sign or said or flag) or _is_any_key(match) or _QUANTITY.search(before):
        return None
    chosen = bool(match["chosen"] or match["scheme"]) and not (said and name.lower() == "secret")
    if match["quote"]:
        return match.span("quoted") if _is_secret(match["quoted"], chosen) else None

    value = match["bare"].rstrip(".:?}")
    start, end = match.start("bare"), match.start("bare") + len(value)
    if text.startswith(("(", "[", "<"), end) or value.startswith(("=", "--")):
        return None  # a call, an index, a comparison or the next flag
    last = bool(_LINE_END.match(text, end))
    env = sign == "=" and name.isupper() and not text.startswith((",", ")"), end)
    if not (env or flag or said or match["scheme"]) and _VARIABLE.match(value):
        return None
    setting = last and (sign in ("=", "：") or (sign == ": " and bool(_YAML_KEY.search(before))))
    header = bool(match["scheme"]) and name.lower() == "authorization" and not value.islower()
    return (start, end) if _is_secret(value, chosen and (env or flag or setting or header)) else None


def _is_secret(value: str, literal: bool) -> bool:
    """A `literal` is a secret even if it is a plain word. Anything else has to look unlike one."""
    value = value[:200]
    if len(value) < 4 or _PLACEHOLDER.match(value) or _PATH.match(value):
        return False
    if " " in value or re.search("[\u4e00-\u9fff]", value):
        return literal and not _PROSE.search(value)
    return literal or (len(value) >= 6 and bool(_UNLIKE_A_WORD.search(value)))


def _cover(text: str, spans: list[tuple[int, int]]) -> str:
    """One mask for each run of overlapping spans. Earlier masks count as spans, so that none is split."""
    pieces, done = [], 0
    for start, end in sorted([*spans, *(mask.span() for mask in _MASKED.finditer(text))]):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]
