"""The official MCP client, connected to the gateway or to `runner mcp serve`."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.project import RUNNER
from tests.support.serving import secret_of


class Assistant:
    def __init__(self, client):
        self.client, self.progress = client, []

    async def __call__(self, tool, **arguments):
        """The result, which the client has held against the tool's schema."""
        result = await self.client.call_tool(tool, arguments, progress_callback=self._note)
        assert not result.is_error, result.content[0].text
        self.text = result.content[0].text
        assert json.loads(self.text) == result.structured_content
        return result.structured_content

    async def refused(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        assert "/v1/" not in result.content[0].text
        return result.content[0].text

    async def asked(self, run, type):
        """The arguments that name the run's next request, and the request with the advice."""
        waited = await self("wait_for_run", run=run, seconds=120)
        [request] = waited["requests"]
        assert request["type"] == type
        return {"request": request["request"], "digest": request.get("digest")}, request | {
            "next": waited["next"]
        }

    async def _note(self, progress, total, message):
        self.progress.append((progress, message))


@asynccontextmanager
async def over_http(gateway, name, mode="auto"):
    headers = {"Authorization": f"Bearer {secret_of(name)}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{gateway.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Assistant(client)


@asynccontextmanager
async def over_stdio(project, *options, env=None, mode="auto"):
    args = ["-C", str(project.path), "mcp", "serve", *options]
    started = StdioServerParameters(command=RUNNER, args=args, env=project.env | (env or {}))
    async with Client(started, mode=mode) as client:
        yield Assistant(client)
