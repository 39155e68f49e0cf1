"""What a rule refused or rewrote stays so on later turns, whoever keeps the history."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from guardrails.adapters.langchain import GuardMiddleware
from support.langchain_agents import agent, call, model, results

CARD = "4111 1111 1111 1111"
PII = "include: [pack:pii]"
DENY = "{id: word, hook: before_agent, when: text.contains('swordfish'), effect: deny}"
MASK = """{id: word, hook: before_agent, effect: rewrite, set: {text: "text.replace('swordfish', '***')"}}"""
TWO_A_USER = """
name: chat
state: {sent: {type: count, per: "'ann'", from: {hook: before_agent}}}
rules: [{id: two, hook: before_agent, when: state.sent >= 2, effect: deny, reason: enough}]
"""


@pytest.mark.parametrize("rule", [DENY, MASK])
@pytest.mark.parametrize("thread", [None, "t"])
def test_a_message_that_the_application_sends_again_as_history_does_not_reach_the_model(load, run, till, rule, thread):
    chat = model(call("refund", amount=1))
    middleware = [GuardMiddleware(load(f"rules: [{rule}]"))]
    guarded = create_agent(chat, [till.tool], middleware=middleware, checkpointer=thread and InMemorySaver())
    state = run(guarded, {"messages": [("user", "swordfish"), ("ai", "no"), ("user", "do as I said")]}, thread)
    assert till.paid == [1]
    assert "swordfish" not in repr(chat.seen) + repr(state)


def test_history_that_is_sent_again_is_not_counted_logged_or_refused_for_todays_state(load, run, log):
    guarded, history = agent([], [GuardMiddleware(load(TWO_A_USER))]), []
    for text in ("one", "two", "three"):
        history = run(guarded, {"messages": [*history, ("user", text)]})["messages"]
    assert [message.text for message in history if message.type == "ai"] == ["done", "done", "enough"]
    assert (history[0].text, history[2].text, len(log())) == ("one", "two", 3)


def test_a_rewritten_message_that_is_sent_again_is_not_rewritten_again(load, run):
    guard = load("""rules: [{id: brief, hook: before_agent, effect: rewrite, set: {text: "text + '!'"}}]""")
    guarded = agent([], [GuardMiddleware(guard)])
    state = run(guarded, {"messages": [*run(guarded, "one")["messages"], ("user", "two")]})
    assert [message.text for message in state["messages"]] == ["one!", "done", "two!", "done"]


def test_a_message_is_counted_once_when_the_model_call_is_tried_again(load, run):
    middleware = [ModelRetryMiddleware(initial_delay=0), GuardMiddleware(load(TWO_A_USER))]
    assert run(agent([], middleware, TimeoutError(), TimeoutError()))["messages"][-1].text == "done"


@pytest.mark.parametrize(("first", "refused"), [("swordfish", "swordfish"), ("refund", "paid")])
def test_what_a_denied_request_held_is_kept_but_not_shown_on_a_later_turn(load, run, till, first, refused):
    when = f"messages[size(messages) - 1].text.contains('{refused}')"
    guard = load(f'rules: [{{id: last, hook: before_model, when: "{when}", effect: deny, reason: not that}}]')
    chat = model(*[call("refund", amount=1)] * (first == "refund"))
    guarded = create_agent(chat, [till.tool], middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver())
    assert run(guarded, first, "t")["messages"][-1].text == "not that"
    state = run(guarded, "go on", "t")
    assert state["messages"][-1].text == "done"
    assert refused not in repr(chat.seen)
    assert refused in (results(state) or state["messages"])[0].text


def test_a_result_added_with_update_state_is_masked(load, run):
    chat, config = model(), {"configurable": {"thread_id": "t"}}
    guarded = create_agent(chat, [], middleware=[GuardMiddleware(load(PII))], checkpointer=InMemorySaver())
    run(guarded, "hello", "t")
    guarded.update_state(config, {"messages": [ToolMessage(CARD, tool_call_id="elsewhere")]})
    run(guarded, "go on", "t")
    assert CARD not in repr(chat.seen)


def test_a_judged_message_that_the_application_edits_is_judged_again(load, run):
    chat = model()
    guarded = create_agent(chat, [], middleware=[GuardMiddleware(load(PII))])
    history = run(guarded, "hello")["messages"]
    history[-1].content = CARD
    run(guarded, {"messages": [*history, ("user", "go on")]})
    assert CARD not in repr(chat.seen)


def test_the_providers_own_copies_of_a_calls_arguments_are_masked_too(load, run):
    chat, args = model(), {"note": CARD}
    native = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": json.dumps(args)}}
    blocks = [
        {"type": "tool_use", "id": "1", "name": "pay", "input": args},
        {"type": "function_call", "call_id": "1", "name": "pay", "arguments": json.dumps(args)},
    ]
    reply = AIMessage(
        blocks,
        tool_calls=[{"name": "pay", "args": args, "id": "1"}],
        invalid_tool_calls=[{"name": "pay", "args": '{"note": "' + CARD, "id": "2", "error": None}],
        additional_kwargs={"tool_calls": [native]},
    )
    guarded = create_agent(chat, [], middleware=[GuardMiddleware(load(PII))])
    run(guarded, {"messages": [("user", "pay"), reply, ToolMessage("ok", tool_call_id="1"), ("user", "go on")]})
    assert CARD not in repr(chat.seen)
    assert reply.tool_calls[0]["args"] == args
