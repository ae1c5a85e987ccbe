"""The query operation of the SPARQL 1.1 protocol."""

import asyncio
import re
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harness.errors import InputError
from harness.runner.workspace import Workspace
from harness.server import owner
from harness.store.sparql import Asked

_QUALITY = re.compile(r";\s*q=([01](?:\.\d*)?)")


def route(workspace: Workspace, token: str) -> Route:
    async def query(request: Request) -> Response:
        fields = await _fields(request)
        if "update" in fields:
            raise HTTPException(403, "This endpoint is read-only.")
        if len(queries := fields.get("query", [])) != 1:
            raise InputError("Send one query, as the parameter `query` or as application/sparql-query.")
        graphs = (fields.get(f"{role}-graph-uri", []) for role in ("default", "named"))
        asked = Asked(_accepted(request.headers.get("accept") or "*/*"), *graphs)
        timeout = workspace.config.memory.sparql_timeout_seconds
        kind, text = await asyncio.to_thread(workspace.graph.sparql_document, queries[0], asked, timeout)
        return Response(text, media_type=kind)

    return Route("/sparql", owner.only(token, query), methods=["GET", "POST"])


async def _fields(request: Request) -> dict[str, list[str]]:
    fields = parse_qs(request.scope["query_string"].decode(errors="replace"))
    if request.method != "POST":
        return fields
    match request.headers.get("content-type", "").partition(";")[0].strip().lower():
        case "application/x-www-form-urlencoded":
            return fields | parse_qs(await owner.body(request))
        case "application/sparql-query":
            return fields | {"query": [await owner.body(request)]}
        case "application/sparql-update":
            return {"update": []}
    raise HTTPException(415, "Post application/sparql-query or application/x-www-form-urlencoded.")


def _accepted(header: str) -> list[str]:
    """The most wanted first and, among equals, a named type before a wildcard."""
    qualities = {
        each.partition(";")[0].strip(): float(quality[1]) if (quality := _QUALITY.search(each)) else 1
        for each in header.lower().split(",")
    }
    return sorted(filter(qualities.get, qualities), key=lambda kind: (-qualities[kind], kind.count("*")))
