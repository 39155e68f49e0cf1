"""The hooks of the agent and the model: messages, streams, checkpoints and structured answers."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from guardrails.adapters.langchain import GuardMiddleware
from support.langchain_agents import agent, call, config, model

IMAGE = {"type": "image", "url": "https://example.com/a.png"}
HELLO = {"messages": [("user", "hello")]}
output_hooks = pytest.mark.parametrize("hook", ["after_model", "after_agent"])


def deny(hook):
    return f"rules: [{{id: word, hook: {hook}, when: text.contains('swordfish'), effect: deny, reason: not that}}]"


def mask(hook):
    return (
        f"""rules: [{{id: word, hook: {hook}, effect: rewrite, set: {{text: "text.replace('swordfish', '***')"}}}}]"""
    )


def text(words, **more):
    return {"type": "text", "text": words, **more}


def test_the_guard_adds_no_node_to_the_graph(load, till):
    assert (
        agent([till.tool], [GuardMiddleware(load(deny("before_agent")))]).nodes.keys()
        == agent([till.tool], []).nodes.keys()
    )


def test_rules_that_a_reload_adds_apply_to_a_living_agent(load, write, run):
    guard = load("rules: [{id: other, tool: other, effect: deny}]")
    guarded = agent([], [GuardMiddleware(guard)])
    assert run(guarded, "swordfish")["messages"][-1].text == "done"
    write(deny("before_agent"))
    assert guard.reload()
    assert run(guarded, "swordfish")["messages"][-1].text == "not that"


def test_hooks_with_no_rules_do_not_call_the_context_function(load, run):
    asked = []
    run(agent([], [GuardMiddleware(load("rules: [{id: other, tool: other, effect: deny}]"), asked.append)]))
    assert asked == []


@pytest.mark.parametrize(
    "given",
    [
        [("user", "swordfish"), ("user", "hello")],
        [("user", "swordfish"), ("system", "be brief")],
        [("user", "swordfish"), ("ai", "Certainly:")],
        [HumanMessage([IMAGE, text("swordfish")])],
    ],
    ids=["two messages", "system last", "prefill", "blocks"],
)
def test_the_users_message_is_judged_wherever_it_stands(load, run, given):
    state = run(agent([], [GuardMiddleware(load(deny("before_agent")))]), {"messages": given})
    assert state["messages"][-1].text == "not that"
    assert "swordfish" not in repr(state)


def test_a_rewritten_message_stays_so_when_other_middleware_recovers_from_an_error(load, run):
    chat = model(TimeoutError())
    middleware = [ModelRetryMiddleware(max_retries=0), GuardMiddleware(load(mask("before_agent")))]
    guarded = create_agent(chat, middleware=middleware, checkpointer=InMemorySaver())
    run(guarded, "swordfish", "t")
    run(guarded, "again", "t")
    assert len(chat.seen) == 2
    assert "swordfish" not in repr(chat.seen)


def test_a_redaction_keeps_images_and_cache_marks(load, run):
    guard = load("""
        rules:
          - id: mask
            hook: before_model
            effect: rewrite
            set:
              messages: "messages.map(m, {'role': m.role, 'text': m.text.replace('swordfish', '***')})"
              system: system.replace('swordfish', '***')
    """)
    chat, cached = model(), {"cache_control": {"type": "ephemeral"}}
    system = SystemMessage([text("swordfish", **cached)])
    guarded = create_agent(chat, middleware=[GuardMiddleware(guard)], system_prompt=system)
    run(guarded, [IMAGE, text("a swordfish"), text("and a swordfish")])
    assert [each.content for each in chat.seen[0]] == [[text("***", **cached)], [IMAGE, text("a ***\nand a ***")]]


@pytest.mark.parametrize(("dropped", "left"), [("tool", ["human", "ai", "tool"]), ("assistant", ["human"])])
def test_dropping_messages_leaves_no_call_without_its_result(load, run, till, dropped, left):
    edit = f"messages.filter(m, m.role != '{dropped}')"
    guard = load(f'rules: [{{id: drop, hook: before_model, effect: rewrite, set: {{messages: "{edit}"}}}}]')
    chat = model(call("refund", amount=77))
    run(create_agent(chat, [till.tool], middleware=[GuardMiddleware(guard)]))
    assert [message.type for message in chat.seen[-1]] == left
    assert "paid" not in repr(chat.seen[-1])


def test_a_tool_that_the_provider_runs_can_be_taken_off_the_offer(load, run, till):
    edit = "tools.filter(name, name != 'web_search')"
    guard = load(f'rules: [{{id: offline, hook: before_model, effect: rewrite, set: {{tools: "{edit}"}}}}]')
    chat = model().model_copy(update={"reply": lambda _, offered: AIMessage(" ".join(offered))})
    guarded = create_agent(chat, [till.tool, {"type": "web_search"}], middleware=[GuardMiddleware(guard)])
    assert run(guarded)["messages"][-1].text == "refund"


@output_hooks
def test_text_split_over_blocks_is_judged_whole(load, run, hook):
    reply = AIMessage([text("sword", citations=["swordfish"]), text("fish"), IMAGE])
    assert run(agent([], [GuardMiddleware(load(mask(hook)))], reply))["messages"][-1].content == [text("***"), IMAGE]


@output_hooks
@pytest.mark.parametrize("policy", [deny, mask])
def test_unjudged_text_reaches_no_stream_and_no_checkpoint(load, hook, policy):
    saver = InMemorySaver()
    guarded = agent([], [GuardMiddleware(load(policy(hook)))], *["swordfish"] * 3, checkpointer=saver)

    async def events():
        return [event async for event in guarded.astream_events(HELLO, config("t"), version="v2")]

    streamed = list(guarded.stream(HELLO, config("t"), stream_mode=["messages", "updates", "values", "debug"]))
    with pytest.deprecated_call():
        protocol = list(guarded.stream_events(HELLO, config("t"), version="v3"))
    for seen in (streamed, protocol, asyncio.run(events()), list(saver.list(None))):
        assert "swor" not in repr(seen)
        assert ("not that" if policy is deny else "***") in repr(seen)


@output_hooks
def test_a_rewritten_answer_loses_the_reasoning_that_repeats_it(load, run, hook):
    blocks = [{"type": "thinking", "thinking": "swordfish"}, text("swordfish", id="msg_1")]
    reply = AIMessage(blocks, additional_kwargs={"reasoning_content": "swordfish"})
    answer = run(agent([], [GuardMiddleware(load(mask(hook)))], reply))["messages"][-1]
    assert (answer.content, answer.additional_kwargs) == ([text("***")], {})


class Answer(BaseModel):
    word: str


@output_hooks
@pytest.mark.parametrize(("policy", "expected"), [(deny, None), (mask, Answer(word="***"))])
@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_structured_answer_is_judged_as_its_json(load, run, hook, policy, expected, strategy):
    as_call = AIMessage("swordfish!", tool_calls=[call("Answer", word="swordfish")])
    reply = as_call if strategy is ToolStrategy else '{"word": "swordfish"}'
    state = run(agent([], [GuardMiddleware(load(policy(hook)))], reply, response_format=strategy(Answer)))
    assert state["structured_response"] == expected
    assert "swordfish" not in repr(state)


def test_a_structured_answer_that_passes_is_untouched(load, run):
    middleware = [GuardMiddleware(load(deny("after_agent")))]
    state = run(agent([], middleware, call("Answer", word="cod"), response_format=ToolStrategy(Answer)))
    assert state["structured_response"] == Answer(word="cod")
