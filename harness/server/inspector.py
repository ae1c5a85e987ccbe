"""The inspector's routes: the page, which holds no data, and its calls, which need the owner's token."""

import asyncio
import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from harness.errors import InputError
from harness.inspection import backlog, costs, entities, notes, requests, sessions
from harness.messages import mend
from harness.runner.workspace import Workspace
from harness.server import owner, sparql

PAGE = "/inspector/"

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CALLS: dict[str, Callable[..., object]] = {
    "sessions": sessions.listing,
    "turns": sessions.page,
    "turn": sessions.turn,
    "node": sessions.node,
    "request": requests.sent,
    "try": requests.tried,
    "chart": costs.chart,
    "notebooks": notes.notebooks,
    "notes": notes.tiers,
    "amend": notes.amend,
    "erase": notes.erase,
    "entities": entities.graph,
    "worker": backlog.report,
}


def routes(workspace: Workspace, token: str) -> list[Route]:
    files = [file for file in _STATIC.iterdir() if file.suffix in _TYPES]
    return [
        *(Route(path, lambda _: RedirectResponse(PAGE)) for path in ("/", PAGE.rstrip("/"))),
        *(_file(PAGE + file.name.removesuffix("index.html"), file) for file in files),
        *(_call(f"{PAGE}api/{name}", call, workspace, token) for name, call in _CALLS.items()),
        sparql.route(workspace, token),
    ]


def link(address: str, token: str) -> str:
    """To be printed, perhaps into a log. So a token that the owner already has is only named."""
    return f"{address}{PAGE}#token={f'${owner.VARIABLE}' if owner.chosen() else token}"


def _file(path: str, file: Path) -> Route:
    return Route(path, lambda _: Response(file.read_bytes(), 200, owner.HEADERS, _TYPES[file.suffix]))


def _call(path: str, function: Callable[..., object], workspace: Workspace, token: str) -> Route:
    """It takes the function's arguments as a JSON object."""
    checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, strict=True))(function)

    async def handle(request: Request) -> Response:
        arguments = _arguments(await owner.body(request))
        try:
            result = await asyncio.to_thread(lambda: checked(workspace, **arguments))
        except ValidationError as error:
            raise InputError(" ".join(f"{e['loc'][0]}: {e['msg']}." for e in error.errors())) from None
        return Response(json.dumps(result, default=datetime.isoformat), media_type="application/json")

    return Route(path, owner.only(token, handle), methods=["POST"])


def _arguments(body: str) -> dict[str, Any]:
    try:
        return {mend(k): mend(v) if isinstance(v, str) else v for k, v in json.loads(body or "{}").items()}
    except (ValueError, AttributeError, RecursionError):
        raise InputError("The request's body must be a JSON object.") from None
