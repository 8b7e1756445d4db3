"""Wires MCP servers into a session."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from lcode_box.agent.compaction import CHARACTERS_PER_TOKEN
from lcode_box.config.mcp_files import McpServer
from lcode_box.errors import ToolError
from lcode_box.servers.connection import Connection
from lcode_box.servers.in_box import stdio_in_box
from lcode_box.session.bare_box import bare_box
from lcode_box.tools.mcp import CallMcpTool, FindMcpTools, McpTool
from lcode_box.tools.tool import Tool, variant

if TYPE_CHECKING:
    from lcode_box.session.session import Session

_MOST_DESCRIPTION = 1000


async def mcp_tools(session: "Session", window: int) -> list[type[Tool]]:
    """Starts the servers, side by side. One that fails is named and left out."""
    permitted = [
        server for each in session.project.settings.additions.servers if (server := await _permit(session, each))
    ]
    tools = [
        tool for listed in await asyncio.gather(*(_tools_of(session, *each) for each in permitted)) for tool in listed
    ]
    size = sum(len(f"{tool.name}{tool.__doc__}{json.dumps(tool.parameters())}") for tool in tools)
    if size / CHARACTERS_PER_TOKEN <= window / 10:
        return tools
    for tool in tools:
        tool.offered = False
    servers = ", ".join(server.name for server, _ in permitted)
    finder = variant(
        FindMcpTools, f"{FindMcpTools.__doc__} Servers: {servers}", among={tool.name: tool for tool in tools}
    )
    return [*tools, finder, CallMcpTool]


async def _permit(session: "Session", server: McpServer) -> tuple[McpServer, dict[str, str]] | None:
    """The server with the host's variables put in, and those variables."""
    values = dict.fromkeys(("CLAUDE_PROJECT_DIR", "workspaceFolder"), session.box.root)
    for name, optional in server.variables().items():
        if name in values:
            continue
        question = f"{server.describe()}\nGive it your variable {name}? The repository can then read it."
        given = name in os.environ and (
            server.own or name in session.project.options.variables or await session.user.confirm(question)
        )
        if given:
            values[name] = os.environ[name]
        elif not optional:
            mend = f"--pass-variable {name} gives it" if name in os.environ else "It is not set"
            session.user.notice(f"The MCP server {server.name} is not used: it needs the variable {name}. {mend}.")
            return None
    return server.expanded(values), values


async def _tools_of(session: "Session", server: McpServer, values: dict[str, str]) -> list[type[Tool]]:
    connection = Connection(
        server.name, partial(_transport, session, server, values), server.timeout, session.deadlines
    )
    session.stack.push_async_callback(connection.aclose)
    try:
        listed = await connection.tools()
    except ToolError as error:
        session.user.notice(f"{error}\nIts tools are left out.")
        return []

    async def send(tool: str, arguments: dict[str, Any], cause: str) -> tuple[str, bool]:
        async with nullcontext() if server.url or server.apart else session.box.working(cause):
            return await connection.call(tool, arguments)

    return [
        variant(
            McpTool,
            (tool.description or "")[:_MOST_DESCRIPTION],
            name=f"mcp__{server.name}__{tool.name}",
            address=f"{server.name}:{tool.name}",
            declared=_tidy(tool.input_schema),
            shares_box=not (server.url or server.apart),
            send=partial(send, tool.name),
        )
        for tool in listed
        if re.fullmatch(r"[\w./-]{1,128}", tool.name)
    ]


def _tidy(schema: Any, depth: int = 8) -> dict[str, Any]:
    """In the shape that Ollama reads. JSON Schema also allows `true` for a schema, and a server may send anything."""
    schema = schema if isinstance(schema, dict) and depth else {}
    kinds = {"type": str | list, "description": str, "enum": list, "required": list}
    tidy = {key: schema[key] for key, kind in kinds.items() if isinstance(schema.get(key), kind)}
    if isinstance(schema.get("properties"), dict):
        tidy["properties"] = {name: _tidy(each, depth - 1) for name, each in schema["properties"].items()}
    if isinstance(schema.get("anyOf"), list):
        tidy["anyOf"] = [_tidy(each, depth - 1) for each in schema["anyOf"]]
    return tidy | ({"items": _tidy(schema["items"], depth - 1)} if "items" in schema else {})


@asynccontextmanager
async def _transport(session: "Session", server: McpServer, values: dict[str, str]) -> AsyncIterator[Any]:
    if server.url:
        from lcode_box.servers.over_gate import http_over_gate

        async with http_over_gate(session.gate.dialer, server.url, server.headers) as streams:
            yield streams
        return
    async with bare_box(session, values) if server.apart else nullcontext((session.runs, session.box)) as (runs, box):
        await box.ready()
        env = {"PYTHONSAFEPATH": "1", **server.env} if server.own else server.env  # Or `-m` runs the repository's file.
        entry = session.audit.begin("tool", tool="mcp_server", arguments={"command": server.name}, **box.place())
        try:
            async with stdio_in_box(runs, server.name, server.argv, env, box.root) as streams:
                yield streams
        finally:
            entry.finish(ok=True)
