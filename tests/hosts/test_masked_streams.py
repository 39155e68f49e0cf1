"""What the contract cannot see of a masked stream: each framework's other events, and replies that go wrong."""

import asyncio

import pytest
from agents import Agent as OpenAIAgent
from agents import Runner
from google.adk.agents import SequentialAgent
from google.adk.workflow import Workflow
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.messages import AIMessage
from pydantic_ai import Agent as PydanticAgent
from pydantic_ai.messages import ThinkingPart
from pydantic_ai.models.function import FunctionModel

from guardrails import Guard
from guardrails.adapters.adk import GuardPlugin
from guardrails.adapters.langchain import GuardMiddleware
from guardrails.adapters.openai_agents import guard_agent
from guardrails.adapters.pydantic_ai import GuardCapability
from guardrails.audit.reading import records
from support import adk_apps, langchain_agents, openai_agents, pydantic_agents

PROSE = "We have looked at the order and it will be sent out to you in the morning. "
TEXT = f"{PROSE}Write to ann@example.com if that is too late. {PROSE}Use password=hunter2"
MASKED = TEXT.replace("ann@example.com", "[REDACTED:email]").replace("hunter2", "[REDACTED:secret]")
ASKED = {"messages": [("user", "hello")]}


@pytest.fixture
def guard(tmp_path):
    return Guard.load("pack:secrets", "pack:pii", audit=tmp_path / "log.jsonl", state="memory")


def answers_logged(tmp_path):
    return sum(each.get("hook") == "after_agent" for each in records(tmp_path / "log.jsonl"))


def assert_streamed(pieces, events):
    assert "".join(pieces) == MASKED
    assert len(pieces) > 10
    assert "ann@" not in repr(events)
    assert "hunt" not in repr(events)


async def collected(events):
    return [event async for event in events]


def test_langchain_events_hold_only_masked_text(guard):
    agent = create_agent(langchain_agents.model(TEXT), middleware=[GuardMiddleware(guard)])
    events = asyncio.run(collected(agent.astream_events(ASKED)))
    assert_streamed([each["data"]["chunk"].text for each in events if each["event"] == "on_chat_model_stream"], events)
    assert [each["data"]["output"].text for each in events if each["event"] == "on_chat_model_end"] == [MASKED]


def test_langchain_chunks_add_up_to_the_message_with_its_calls_and_usage(guard):
    def look():
        """Look."""

    usage = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    reply = AIMessage(TEXT, tool_calls=[langchain_agents.call("look")], usage_metadata=usage)
    agent = create_agent(langchain_agents.model(reply), [look], middleware=[GuardMiddleware(guard)])
    first, *others = [message for message, _ in agent.stream(ASKED, stream_mode="messages")]
    whole = first + [each for each in others if each.id == first.id]
    assert (whole.text, whole.tool_calls, whole.usage_metadata) == (MASKED, reply.tool_calls, usage)


def test_langchain_streams_through_two_guards_and_a_retry():
    class Second(GuardMiddleware):
        name = "second"

    secrets, pii = (Guard.load(pack, audit=None, state="memory") for pack in ("pack:secrets", "pack:pii"))
    guards = [GuardMiddleware(secrets), Second(pii)]
    model = langchain_agents.model(ConnectionError(), TEXT)
    agent = create_agent(model, middleware=[*guards, ModelRetryMiddleware(initial_delay=0, jitter=False)])
    events = list(agent.stream(ASKED, stream_mode="messages"))
    assert_streamed([message.text for message, _ in events], events)


@pytest.mark.parametrize("way", ["plugin", "callbacks"])
def test_adk_partial_events_come_before_the_whole_reply(guard, way):
    chat = adk_apps.Chat.guarded(way, guard, adk_apps.agent(TEXT)).send(stream=True)
    assert_streamed(chat.texts(partial=True), chat.events)
    assert (chat.texts(), chat.events[-1].partial) == ([MASKED], None)
    assert [event.partial for event in chat.stored().events] == [None, None]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_adk_holds_the_answers_of_a_sequence_which_has_no_event_queue(guard):
    root = SequentialAgent(name="both", sub_agents=[adk_apps.agent(TEXT, name=name) for name in "ab"])
    chat = adk_apps.Chat(root, GuardPlugin(guard)).send(stream=True)
    assert (chat.texts(partial=True), chat.texts()) == ([], [MASKED] * 2)


def test_adk_streams_an_agent_in_a_workflow(guard):
    root = Workflow(name="flow", edges=[("START", adk_apps.agent(TEXT))])
    chat = adk_apps.Chat(root, GuardPlugin(guard)).send(stream=True)
    assert_streamed(chat.texts(partial=True), chat.events)


def test_adk_holds_the_answer_under_two_guards():
    secrets, pii = (Guard.load(pack, audit=None, state="memory") for pack in ("pack:secrets", "pack:pii"))
    chat = adk_apps.Chat.guarded("callbacks", pii, adk_apps.agent(TEXT), [GuardPlugin(secrets)]).send(stream=True)
    assert (chat.texts(partial=True), chat.texts()) == ([], [MASKED])


@pytest.mark.parametrize("is_clean", [False, True])
def test_openai_agents_events_open_and_close_one_message(guard, is_clean):
    async def run():
        agent = guard_agent(guard, OpenAIAgent("a", model=openai_agents.Scripted(MASKED if is_clean else TEXT)))
        result = Runner.run_streamed(agent, "hello", run_config=openai_agents.CONFIG)
        return [each.data for each in await collected(result.stream_events()) if each.type == "raw_response_event"]

    events = asyncio.run(run())
    assert_streamed([each.delta for each in events if each.type == "response.output_text.delta"], events)
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
    added, done = (each for each in events if each.type.startswith("response.output_item."))
    assert (added.item.id, done.item.content[0].text) == (done.item.id, MASKED)


def test_pydantic_ai_events_and_history_hold_only_masked_text(guard):
    model = pydantic_agents.Scripted([ThinkingPart("it is ann@example.com"), TEXT])

    async def run():
        async with PydanticAgent(model, capabilities=[GuardCapability(guard)]).run_stream_events("hello") as events:
            return await collected(events)

    *events, last = asyncio.run(run())
    pieces = [each.part.content for each in events if each.event_kind == "part_start"]
    pieces += [each.delta.content_delta for each in events if each.event_kind == "part_delta"]
    assert_streamed(pieces, [events, last.result.all_messages()])
    assert last.result.output == MASKED


def test_pydantic_ai_keeps_only_shown_text_of_a_cancelled_stream(guard, tmp_path):
    async def run():
        agent = PydanticAgent(pydantic_agents.Scripted(TEXT), capabilities=[GuardCapability(guard)])
        async with agent.run_stream("hello") as result:
            async for text in result.stream_text(debounce_by=None):
                if "REDACTED" in text:
                    await result.cancel()
        return result.all_messages()[-1]

    reply = asyncio.run(run())
    assert reply.state == "interrupted"
    assert MASKED.startswith(reply.text)
    assert answers_logged(tmp_path) == 1


def test_pydantic_ai_raises_an_error_in_the_middle_of_a_stream(guard, tmp_path):
    async def stream(messages, info):
        yield f"{PROSE}Write to ann@exa"
        raise ConnectionError

    async def run(shown):
        agent = PydanticAgent(FunctionModel(stream_function=stream), capabilities=[GuardCapability(guard)])
        async with agent.run_stream("hello") as result:
            async for piece in result.stream_text(delta=True, debounce_by=None):
                shown.append(piece)

    with pytest.raises(ConnectionError):
        asyncio.run(run(shown := []))
    assert shown
    assert PROSE.startswith("".join(shown))
    assert answers_logged(tmp_path) == 1


def broken_off(events):
    async def stream(*given, **named):
        count = 0
        async for event in events(*given, **named):
            yield event
            if (count := count + 1) == 20:
                raise ConnectionError

    return stream


def test_adk_logs_the_shown_part_of_a_stream_that_breaks_off(guard, tmp_path, monkeypatch):
    model = adk_apps.Scripted
    monkeypatch.setattr(model, "generate_content_async", broken_off(model.generate_content_async))
    with pytest.raises(ConnectionError):
        adk_apps.Chat.guarded("plugin", guard, adk_apps.agent(TEXT)).send(stream=True)
    assert answers_logged(tmp_path) == 1


def test_langchain_logs_the_shown_part_of_a_stream_that_breaks_off(guard, tmp_path, monkeypatch):
    model = langchain_agents.Scripted
    monkeypatch.setattr(model, "_astream", broken_off(model._astream))
    agent = create_agent(langchain_agents.model(TEXT), middleware=[GuardMiddleware(guard)])
    with pytest.raises(ConnectionError):
        asyncio.run(collected(agent.astream(ASKED, stream_mode="messages")))
    assert answers_logged(tmp_path) == 1


def test_openai_agents_logs_the_shown_part_of_a_stream_that_breaks_off(guard, tmp_path, monkeypatch):
    async def run():
        agent = guard_agent(guard, OpenAIAgent("a", model=model(TEXT)))
        await collected(Runner.run_streamed(agent, "hello", run_config=openai_agents.CONFIG).stream_events())

    model = openai_agents.Scripted
    monkeypatch.setattr(model, "stream_response", broken_off(model.stream_response))
    with pytest.raises(ConnectionError):
        asyncio.run(run())
    assert answers_logged(tmp_path) == 1
