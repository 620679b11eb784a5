import json
import os

import pytest
from haystack import Document, Pipeline, component, tracing
from haystack.components.agents import Agent
from haystack.dataclasses import ChatMessage, ToolCall
from haystack.tracing.logging_tracer import LoggingTracer
from haystack.tracing.utils import coerce_tag_value
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from haystack_fbc import ArchiveToolset, load_pipeline
from tests.helpers import COMMAND


@component
class Scripted:
    """Searches, follows the best result with the other two tools, makes a mistake, and stops."""

    @component.output_types(replies=list[ChatMessage])
    def run(self, messages: list[ChatMessage], tools=None, **options):
        results = [each.tool_call_result.result for each in messages if each.tool_call_result]
        best = json.loads(results[0])["results"][0]["id"] if results else None
        calls = [
            ("search", {"words": "engine fire"}),
            *((name, {"id": id_}) for name, id_ in (("related", best), ("timeline", best), ("related", "nope"))),
        ]
        if len(results) == len(calls):
            return {"replies": [ChatMessage.from_assistant("Done.")]}
        return {"replies": [ChatMessage.from_assistant(tool_calls=[ToolCall(*calls[len(results)])])]}


def test_an_agent_uses_all_three_tools_and_is_told_of_its_mistake(archive):
    agent = Agent(chat_generator=Scripted(), tools=ArchiveToolset(archive, standing_filter=["id!=ferry-returns"]))
    messages = agent.run(messages=[ChatMessage.from_user("What happened to the ferry?")])["messages"]
    *answers, mistake = (each.tool_call_result for each in messages if each.tool_call_result)
    searched, related, timeline = (json.loads(each.result) for each in answers)
    assert searched["results"][0]["id"] == "ferry-fire"
    assert len(related["results"]) == 5
    assert {each["id"] for each in related["results"][:2]} == {"ferry-rescue", "ferry-inquiry"}
    assert "ferry-inquiry" in [event["id"] for event in timeline["events"]]
    assert not any("ferry-returns" in each.result for each in answers)
    assert (mistake.error, "No document has the id 'nope'" in mistake.result) == (True, True)


def test_five_long_results_take_under_4000_characters(own_archive, articles):
    words = " ".join(each.content for each in articles.values()).replace(".", ",")
    meta = {"title": words[:2_000], "date": "2025-03-04", "url": f"https://example.org/{'a' * 170}"}
    long = [Document(id=f"long-{at}", content=words[at * 900 :], meta=meta) for at in range(6)]
    load_pipeline("news-indexing", index=own_archive).run({"documents": long})
    tools = {tool.name: tool for tool in ArchiveToolset(own_archive)}
    for answer in (tools["related"].invoke(text=words), tools["search"].invoke(words="the cup final")):
        assert (len(json.loads(answer)["results"]), len(answer) < 4_000) == (5, True)


def test_the_toolset_survives_its_dictionary(archive):
    tools = ArchiveToolset(archive, standing_filter=["story=cup"], fast=True)
    again = ArchiveToolset.from_dict(json.loads(json.dumps(tools.to_dict())))
    assert again[1].invoke(words="the") == tools[1].invoke(words="the")
    assert all("description" in each for tool in tools for each in tool.parameters["properties"].values())


@pytest.mark.slow
async def test_an_mcp_client_gets_the_same_answers_and_cannot_deploy(archive):
    server = StdioServerParameters(command=str(COMMAND), args=["mcp", "--index", str(archive)], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = {tool.name: tool.annotations.readOnlyHint for tool in (await session.list_tools()).tools}
        assert tools == {"related": True, "search": True, "timeline": True}
        for tool in ArchiveToolset(archive):
            arguments = {"words": "ferry"} if tool.name == "search" else {"id": "ferry-fire"}
            assert (await session.call_tool(tool.name, arguments)).content[0].text == tool.invoke(**arguments)
        assert (await session.call_tool("related", {"id": "nope"})).isError


@pytest.mark.parametrize("fast", [False, True])
def test_plain_results_have_no_vector_and_no_digest(archive, fast):
    whole, plain = (load_pipeline("news", index=archive, fast=fast, plain_results=wanted) for wanted in (False, True))
    whole, plain = (
        Pipeline.loads(each.dumps()).run({"query_id": "cup-final"})["ranker"]["documents"] for each in (whole, plain)
    )
    assert [(each.id, each.score) for each in plain] == [(each.id, each.score) for each in whole]
    assert {(each.embedding, *sorted(each.meta)) for each in plain} == {
        (None, "date", "fbc_evidence", "story", "title")
    }


def test_content_tracing_holds_no_vector_and_no_digest(archive, monkeypatch):
    tags = []
    monkeypatch.setattr(
        "haystack.tracing.logging_tracer.LoggingSpan.set_tag",
        lambda _, key, value: tags.append(coerce_tag_value(value)),
    )
    monkeypatch.setattr(tracing.tracer, "actual_tracer", LoggingTracer())
    monkeypatch.setattr(tracing.tracer, "is_content_tracing_enabled", True)
    load_pipeline("news", index=archive).run({"query_id": "cup-final"})
    traced = " ".join(map(str, tags))
    assert "cup-parade" in traced
    assert [name for name in ('"embedding"', '"features"', '"terms"', '"fbc_signals"') if name in traced] == []
