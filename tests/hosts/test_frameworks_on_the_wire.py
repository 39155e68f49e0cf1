"""The frameworks' own OpenAI models, against a loopback server: what is sent is masked, and holds nothing of ours."""

import asyncio

import agents
import pydantic_ai
import pytest
from pydantic_ai.models import openai as pydantic_models
from pydantic_ai.providers.openai import OpenAIProvider

from guardrails.adapters.openai_agents import guard_agent
from guardrails.adapters.pydantic_ai import GuardCapability
from guardrails.host.testing import ToolUse, Turn
from support.model_server import ModelServer, _chat
from support.openai_agents import CONFIG, deltas

POLICY = """
    rules:
      - {id: rude, hook: before_agent, when: text == 'rude', effect: deny, reason: be kind}
      - {id: mask, hook: [before_agent, after_agent], effect: rewrite, set: {text: "text.replace('swordfish', '***')"}}
      - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}
"""


def refund(amount: int) -> str:
    raise AssertionError


async def with_openai_agents(guard, client, api, stream, texts):
    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    agent = guard_agent(guard, agents.Agent("a", model=kind("m", client), tools=[agents.function_tool(refund)]))
    history = []
    for text in texts:
        given = [*history, {"role": "user", "content": text}]
        if stream:
            result = agents.Runner.run_streamed(agent, given, run_config=CONFIG)
            assert "".join(await deltas(result)) == result.final_output
        else:
            result = await agents.Runner.run(agent, given, run_config=CONFIG)
        history = result.to_input_list()
        yield result.final_output


async def with_pydantic_ai(guard, client, api, stream, texts):
    kind = pydantic_models.OpenAIChatModel if api == "chat" else pydantic_models.OpenAIResponsesModel
    model = kind("m", provider=OpenAIProvider(openai_client=client))
    agent, history = pydantic_ai.Agent(model, tools=[refund], capabilities=[GuardCapability(guard)]), []
    for text in texts:
        if stream:
            async with agent.run_stream(text, message_history=history) as result:
                output = await result.get_output()
        else:
            result = await agent.run(text, message_history=history)
            output = result.output
        history = result.all_messages()
        yield output


@pytest.mark.parametrize(("api", "stream"), [("chat", False), ("chat", True), ("responses", False)])
@pytest.mark.parametrize("converse", [with_openai_agents, with_pydantic_ai])
def test_a_conversation(load, converse, api, stream):
    turns = iter([Turn(calls=(ToolUse("refund", {"amount": 500}),)), Turn("it is swordfish"), Turn("bye")])
    is_whole_chat = api == "chat" and not stream  # Pydantic AI checks its `object`
    server = ModelServer(
        lambda _: _chat(next(turns))[0] | {"object": "chat.completion"} if is_whole_chat else next(turns)
    )

    async def run():
        server.api(api, is_async=True)
        return [each async for each in converse(load(POLICY), server.client, api, stream, ["rude", "swordfish?", "ok"])]

    try:
        assert asyncio.run(run()) == ["be kind", "it is ***", "bye"]
    finally:
        server.close()
    sent = repr(server.requests)
    assert ("too much" in sent, "***?" in sent) == (True, True)
    assert [word for word in ("swordfish", "rude", "guardrails", "__fake_id__") if word in sent] == []
