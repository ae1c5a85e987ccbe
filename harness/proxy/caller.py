"""Who sent a request, as far as its headers tell, and so which session holds its conversation."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

from harness.errors import InputError

_CREDENTIAL = re.compile(r"(?:^authorization|api[-_]?key|subscription-key|(?:auth|access)[-_]token|^\?key)$")
_CLAUDE_CODE = ("x-claude-code-session-id", "x-claude-code-agent-id")
_LONGEST_USER = 128


@dataclass(frozen=True)
class Caller:
    owner: str | None  # the named user, within their credential
    _identity: str
    _named: bool  # whether the client names its conversations

    @classmethod
    def of(cls, headers: Mapping[str, str], salt: str, *, has_tools: bool) -> Self:
        """`headers` include the query's parameters as `?name`, since some gateways take the key there."""
        keys = {
            value.rpartition(" ")[2] for name, value in headers.items() if value and _CREDENTIAL.search(name)
        }
        credential, user = _digest(salt, *sorted(keys)), _user(headers)
        # A model wrote the prompt of a subagent or a side request, so it must not pass for the user's words.
        likely = "auxiliary" if _CLAUDE_CODE[0] in headers and not has_tools else "main"
        delegated = _CLAUDE_CODE[1] in headers or headers.get("x-claude-code-request-class", likely) != "main"
        owner = f"{user}@{credential}" if user and not delegated else None
        name = headers.get("x-harness-session", "")
        identity = _digest(credential, user, owner or "", name, *(headers.get(h, "") for h in _CLAUDE_CODE))
        return cls(owner, identity, bool(name))

    def session(self, opening: str) -> str:
        """Conversations that open alike share a session, as branches that cannot see each other."""
        return "proxy-" + _digest(self._identity, "" if self._named else opening)


def _user(headers: Mapping[str, str]) -> str:
    user = headers.get("x-harness-user", "")
    with suppress(UnicodeError):  # headers arrive as Latin-1
        user = user.encode("latin-1").decode()
    if len(user) > _LONGEST_USER or not user.isprintable():
        raise InputError(f"x-harness-user is a name of at most {_LONGEST_USER} printable characters.")
    return user.strip()


def _digest(*parts: str) -> str:
    return blake2b(ascii(parts).encode(), digest_size=10).hexdigest()
