"""The owner's token, and what every answer that needs it has in common.

The token travels in the fragment of a link, which browsers keep to themselves, and then in a header. It is
never in a cookie or an address, so it reaches no log, no referrer and nothing that the proxy passes on.
"""

import os
import secrets
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from harness.errors import AccessError, BudgetError, ConfigError, HarnessError, InputError, NotFoundError
from harness.server.guards import matches

VARIABLE = "HARNESS_OWNER_TOKEN"
MAX_BYTES = 4 << 20
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

_SHORTEST = 16
_STATUSES = {InputError: 400, BudgetError: 400, AccessError: 403, NotFoundError: 404}

Handler = Callable[[Request], Awaitable[Response]]


def token() -> str:
    """The one in the environment, or else a new one."""
    own = chosen()
    if own and not (len(own) >= _SHORTEST and own.isascii() and own.isprintable()):
        raise ConfigError(
            f"{VARIABLE} needs {_SHORTEST} or more ASCII characters. Unset it to get a new one."
        )
    return own or secrets.token_urlsafe(24)


def chosen() -> str:
    return os.environ.get(VARIABLE, "").strip()


def only(token: str, handle: Handler) -> Handler:
    """`handle` for those who have the token. Whatever is refused gets a line of plain text."""

    async def guarded(request: Request) -> Response:
        try:
            if not (sent := given(request)) or not matches(sent, token):
                advice = (
                    "Send the owner's token, from the link that `harness serve` printed, as a bearer token."
                )
                raise HTTPException(401, advice, {"www-authenticate": "Bearer"})
            response = await handle(request)
        except HTTPException as error:
            response = PlainTextResponse(error.detail, error.status_code, error.headers)
        except HarnessError as error:
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            response = PlainTextResponse(str(error).encode(errors="replace"), status)
        except ClientDisconnect:
            response = Response(status_code=400)
        response.headers.update(HEADERS)
        return response

    return guarded


async def body(request: Request) -> str:
    data = bytearray()
    async for chunk in request.stream():
        if len(data := data + chunk) > MAX_BYTES:
            raise HTTPException(413, f"A request is at most {MAX_BYTES >> 20} MB.")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InputError("The request's body is not UTF-8.") from None


def given(request: Request) -> str:
    """A bearer token or, for SPARQL clients that know nothing else, the password of any user."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""
