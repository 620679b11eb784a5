"""The tools as an MCP server."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from docstring_parser import parse
from hayhooks.server.pipelines.models import create_request_model_from_callable
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.types import TextContent, Tool, ToolAnnotations

from haystack_fbc.agents.tools import ArchiveTools


def serve_on_standard_streams(archive: ArchiveTools) -> None:
    server, tools = Server("haystack-fbc"), {tool.__name__: tool for tool in archive.tools}

    @server.list_tools()
    async def list_tools() -> list[Tool]:
        return list(map(_as_mcp_tool, tools.values()))

    @server.call_tool()
    async def call(name: str, arguments: dict[str, Any]) -> list[TextContent]:
        if name not in tools:
            raise ValueError(f"There is no tool {name!r}.")
        return [TextContent(type="text", text=await asyncio.to_thread(tools[name], **arguments))]

    async def serve() -> None:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    asyncio.run(serve())


def _as_mcp_tool(tool: Callable[..., str]) -> Tool:
    docstring = parse(inspect.getdoc(tool) or "")
    return Tool(
        name=tool.__name__,
        description=docstring.short_description,
        inputSchema=create_request_model_from_callable(tool, tool.__name__, docstring).model_json_schema(),
        annotations=ToolAnnotations(readOnlyHint=True, openWorldHint=False),
    )
