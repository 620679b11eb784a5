"""The tools as an MCP server, which Hayhooks builds."""

import asyncio
import inspect
from collections.abc import Callable

from docstring_parser import parse
from hayhooks import BasePipelineWrapper
from hayhooks.server.logger import log
from hayhooks.server.pipelines.models import create_request_model_from_callable
from hayhooks.server.pipelines.registry import ImmutablePipelineRegistry, PipelineRegistration
from hayhooks.server.utils.mcp_utils import create_mcp_server
from mcp.server.stdio import stdio_server

from haystack_fbc.agents.answers import ToolAnswers


class _Wrapper(BasePipelineWrapper):
    def __init__(self, tool: Callable[..., str]) -> None:
        super().__init__()
        self.run_api = tool
        self._is_run_api_implemented = True

    def setup(self) -> None:
        """The tools open their index when they are first called."""


def serve_on_standard_streams(answers: ToolAnswers) -> None:
    # Its log holds each call's arguments, and so an article's text.
    log.remove()
    # A registry that cannot change offers no tool that deploys code.
    server = create_mcp_server("haystack-fbc", ImmutablePipelineRegistry(map(_registration, answers.tools)))

    async def serve() -> None:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    asyncio.run(serve())


def _registration(tool: Callable[..., str]) -> PipelineRegistration:
    docstring = parse(inspect.getdoc(tool) or "")
    model = create_request_model_from_callable(tool, tool.__name__, docstring)
    metadata = {"description": docstring.short_description, "request_model": model}
    return PipelineRegistration(tool.__name__, _Wrapper(tool), metadata)
