"""`@guard.tool` under the decorators of other frameworks, and above them."""

import asyncio
import functools
from typing import Annotated

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from google.adk.tools import ToolContext
from langchain.agents import create_agent
from langchain.tools import InjectedState, ToolRuntime, tool
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from guardrails import Guard, ToolDefinitionError
from guardrails.audit.reading import decisions
from support import adk_apps, langchain_agents

POLICY = "{include: [pack:pii], rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]}"
SAID = "my card is 4111 1111 1111 1111"
AMOUNTS = (5000, 5)


@pytest.fixture
def guard(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return Guard.load(tmp_path / "policy.yaml", audit=tmp_path / "log.jsonl", state="memory")


def under_pydantic_ai(guard, paid, is_annotated=True):
    replies = iter([*(ToolCallPart("refund", {"amount": amount}) for amount in AMOUNTS), TextPart("done")])
    agent = pydantic_ai.Agent(FunctionModel(lambda *_: ModelResponse([next(replies)])))

    def refund(ctx: pydantic_ai.RunContext[None], amount: int) -> None:
        paid.append((amount, ctx.prompt == SAID))

    if not is_annotated:
        del refund.__annotations__["ctx"]
    agent.tool(guard.tool(refund))
    agent.run_sync(SAID)


def under_openai_agents(guard, paid):
    @agents.function_tool
    @guard.tool
    async def refund(ctx: agents.RunContextWrapper[str], amount: int) -> None:
        paid.append((amount, ctx.context == SAID))

    calls = [[function_call("refund", {"amount": amount}, call_id=str(amount))] for amount in AMOUNTS]
    agent = agents.Agent("support", model=ScriptedModel([*calls, [assistant_message("done")]]), tools=[refund])
    asyncio.run(agents.Runner.run(agent, SAID, context=SAID, run_config=agents.RunConfig(tracing_disabled=True)))


def under_langchain(guard, paid):
    @tool
    @guard.tool
    def refund(amount: int, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> None:
        """Pay."""
        paid.append((amount, runtime.state["messages"][0].text == state["messages"][0].text == SAID))

    chat = langchain_agents.model(*(langchain_agents.call("refund", amount=amount) for amount in AMOUNTS))
    create_agent(chat, [refund]).invoke({"messages": [("user", SAID)]})


def under_adk(guard, paid):
    @guard.tool
    def refund(amount: int, tool_context: ToolContext) -> None:
        paid.append((amount, tool_context.user_content.parts[0].text == SAID))

    calls = [adk_apps.call("refund", amount=amount) for amount in AMOUNTS]
    adk_apps.Chat(adk_apps.agent(*calls, tools=[refund])).send(SAID)


def under_mcp(guard, paid):
    server = MCPServer("shop")

    @server.tool()
    @guard.tool
    def refund(amount: int, ctx: Context):
        paid.append((amount, isinstance(ctx, Context)))

    async def main():
        async with Client(server) as client:
            for amount in AMOUNTS:
                await client.call_tool("refund", {"amount": amount})

    asyncio.run(main())


def under_pydantic_ai_unannotated(guard, paid):
    under_pydantic_ai(guard, paid, is_annotated=False)


@pytest.mark.parametrize(
    "run",
    [under_pydantic_ai, under_pydantic_ai_unannotated, under_openai_agents, under_langchain, under_adk, under_mcp],
)
def test_an_injected_context_reaches_the_tool_but_not_the_rules_or_the_log(guard, tmp_path, run):
    run(guard, paid := [])
    assert paid == [(5, True)]
    records = [record for record in decisions(tmp_path / "log.jsonl") if record["hook"] == "before_tool"]
    assert [(record["effect"], record["args"]) for record in records] == [
        ("deny", {"amount": 5000}),
        ("allow", {"amount": 5}),
    ]


@pytest.mark.parametrize(
    "framework",
    [
        lambda: pydantic_ai.Agent().tool_plain,
        lambda: MCPServer("shop").tool(),
        lambda: agents.function_tool,
        lambda: tool,
    ],
    ids=["pydantic-ai", "mcp", "openai-agents", "langchain"],
)
def test_the_wrong_order_is_an_error(guard, framework):
    register = framework()
    with pytest.raises(ToolDefinitionError, match=r"put `@guard\.tool` below"):

        @guard.tool
        @register
        def refund(amount: int) -> None:
            """Pay."""


def test_an_ordinary_decorator_may_go_below(guard):
    @guard.tool
    @functools.cache
    def refund(amount: int) -> int:
        return amount

    assert (refund(5), refund(500)["status"]) == (5, "refused")
