"""The MCP door: one user's memory as four tools, with IRIs as resources."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import MCPServerError, ResourceNotFoundError, ToolError
from mcp.types import ToolAnnotations

from harness.api import Harness
from harness.context.excerpt import pages
from harness.errors import HarnessError
from harness.iri import mint
from harness.messages import to_json

PAGE = 8000  # tokens a result; clients cut or refuse much longer ones

_READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)


def server(harness: Harness, user: str) -> MCPServer:
    mcp = MCPServer("harness", instructions="The user's past conversations and notes.", log_level="WARNING")

    @mcp.tool(annotations=_READ_ONLY, structured_output=False)
    def memory_search(
        query: str = "", since: str = "", until: str = "", kind: str = "", limit: int = 10
    ) -> str:
        """Search past turns and notes, perhaps between two ISO dates, or only notes of one kind."""
        with _told(ToolError):
            hits = harness.search(query, user=user, since=since, until=until, kind=kind or None, limit=limit)
        found = (f"{h.iri} {h.at:%F} {h.speaker}: {h.text.strip()} {h.outdated or ''}".strip() for h in hits)
        return _page("\n\n".join(found) or "Nothing matches.", 1)

    @mcp.tool(annotations=_READ_ONLY, structured_output=False)
    def memory_lookup(iri: str, page: int = 1) -> str:
        """Read the whole text behind an IRI, such as memory:SESSION/block-003."""
        with _told(ToolError):
            return _page(harness.lookup(iri, user=user), page)

    @mcp.tool(
        annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False), structured_output=False
    )
    def memory_remember(
        text: str,
        kind: Literal["fact", "decision", "preference", "task", "environment", "experience"] = "fact",
        tags: tuple[str, ...] = (),
    ) -> str:
        """Keep one short statement for later conversations, and return its IRI."""
        with _told(ToolError):
            return harness.remember(text, user=user, kind=kind, tags=tags, by_user=False).iri

    @mcp.tool(annotations=_READ_ONLY, structured_output=False)
    def memory_sparql(query: str, page: int = 1) -> str:
        """Run a read-only SPARQL query. A mem:Turn has mem:content, mem:summary, mem:number and mem:at;
        a mem:Note has mem:text, mem:kind, mem:tier and prov:wasDerivedFrom. Those prefixes are declared."""
        with _told(ToolError):
            rows = harness.sparql(query, user=user)
        lines = (
            to_json(
                {
                    name: value if isinstance(value, int | float | None) else str(value)
                    for name, value in row.items()
                }
            )
            for row in rows
        )
        return _page("\n".join(lines) or "No results.", page)

    @mcp.resource("memory:{name}", mime_type="text/plain")
    def session(name: str) -> str:
        """A session's turns, or ranges of them, each with its IRI."""
        return record(name, "")

    @mcp.resource("memory:{name}/{+local}", mime_type="text/plain")
    def record(name: str, local: str) -> str:
        """A turn, a range of turns, a tool's result or a note."""
        with _told(ResourceNotFoundError):
            return harness.lookup(mint(name, local), user=user)

    return mcp


def _page(text: str, number: int) -> str:
    parts = pages(text, PAGE)
    if not 1 <= number <= len(parts):
        raise ToolError(f"There are pages 1 to {len(parts)}.")
    return parts[number - 1] + f"\n[Page {number} of {len(parts)}.]" * (len(parts) > 1)


@contextmanager
def _told(kind: type[MCPServerError]) -> Iterator[None]:
    """The SDK hides the words of any other error from the client."""
    try:
        yield
    except HarnessError as error:
        raise kind(str(error)) from None
