"""`harness mcp`, through the official client over stdio."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from harness import Harness
from tests.support import exchange, prose


def test_one_users_memory_and_nobody_elses():
    Path("config.toml").write_text('models.embedding = "none"')
    with Harness.open() as h:
        h.record("会话 a/b", exchange("The gate code is 4471.", prose(1, 9000) + " The end."), user="ana")
        h.record("bobs", exchange("The gate code is 9932."), user="bob")
    command = ["-m", "harness", "mcp", "--user", "ana"]

    async def scenario():
        async with Client(
            StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
        ) as client:

            async def call(tool, failing=False, **arguments):
                result = await client.call_tool(f"memory_{tool}", arguments)
                assert result.is_error == failing
                return result.content[0].text

            found = await call("search", query="gate code")
            iri = found.split()[0]
            assert "4471" in found and "9932" not in found
            assert "The end.\n[Page 2 of 2.]" in await call("lookup", iri=iri, page=2)
            assert (await client.read_resource(iri)).contents[0].text.endswith("The end.")
            assert json.loads(await call("sparql", query="SELECT ?t { ?t a mem:Turn }")) == {"t": iri}
            assert "read-only" in await call("sparql", failing=True, query="DROP ALL")
            assert "no session 'bobs'" in await call("lookup", failing=True, iri="memory:bobs/block-001")
            with pytest.raises(MCPError, match="no session"):
                await client.read_resource("memory:bobs/block-001")
            note = await call("remember", text="Always answer in French.")
            assert "French" in await call("lookup", iri=note)

    asyncio.run(scenario())
    with Harness.open() as h:  # what a model says is never one of the user's rules
        assert [(note.kind, note.occasions) for note in h.notes(user="ana") if "French" in note.text] == [
            ("fact", 0)
        ]
