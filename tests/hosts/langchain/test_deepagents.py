"""One line guards a deep agent and its subagents."""

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from guardrails.adapters.langchain import GuardMiddleware, UnguardedCallError
from support.langchain_agents import call, model

LIMIT = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]"
TWO_CALLS = """
name: p
state: {paid: {type: count, from: {tool: refund}}}
rules: [{id: two, tool: refund, when: state.paid >= 2, effect: deny}]
"""
BILLING = {"name": "billing", "description": "Pays.", "system_prompt": "Pay."}
CARD = "4111 1111 1111 1111"


def delegate(to="general-purpose"):
    return call("task", description="Refund it.", subagent_type=to)


def refund(amount):
    return call("refund", amount=amount)


@pytest.mark.parametrize("to", ["general-purpose", "billing"])
def test_subagents_are_guarded_and_share_the_budget(load, run, till, log, to):
    chat = model(refund(1), delegate(to), refund(2), refund(3), "paid", "done")
    agent = create_deep_agent(chat, [till.tool], middleware=[GuardMiddleware(load(TWO_CALLS))], subagents=[BILLING])
    assert run(agent)["messages"][-1].text == "done"
    assert (till.paid, len(log())) == ([1, 2], 4)


def test_a_subagents_question_pauses_the_main_agent(load, run, till):
    middleware = [GuardMiddleware(load("rules: [{id: check, tool: refund, effect: ask}]"))]
    chat = model(delegate(), refund(500), "paid", "done")
    agent = create_deep_agent(chat, [till.tool], middleware=middleware, checkpointer=InMemorySaver())
    assert run(agent, "hello", "t")["__interrupt__"][0].value["args"] == {"amount": 500}
    assert till.paid == []
    assert run(agent, Command(resume=True), "t")["messages"][-1].text == "done"
    assert till.paid == [500]


@pytest.mark.parametrize("is_same_guard", [True, False])
def test_a_subagents_own_guard_judges_a_call_once(load, run, till, is_same_guard):
    guard = load(TWO_CALLS)
    billing = {**BILLING, "middleware": [GuardMiddleware(guard if is_same_guard else load(LIMIT))]}
    chat = model(delegate("billing"), refund(1), refund(2), refund(3), "paid", "done")
    run(create_deep_agent(chat, [till.tool], middleware=[GuardMiddleware(guard)], subagents=[billing]))
    assert till.paid == [1, 2]


def test_a_compiled_subagent_with_no_guard_is_stopped(load, run, till):
    billing = {**BILLING, "runnable": create_agent(model(refund(500)), [till.tool])}
    agent = create_deep_agent(
        model(delegate("billing")), middleware=[GuardMiddleware(load(LIMIT))], subagents=[billing]
    )
    with pytest.raises(UnguardedCallError):
        run(agent)
    assert till.paid == []


def test_built_in_tools_work_and_files_and_supplied_history_are_masked(load, run):
    write = call("write_file", file_path="/new.txt", content="hello")
    chat = model(delegate(), call("read_file", file_path="/cards.txt"), write, "read", "done")
    agent = create_deep_agent(chat, middleware=[GuardMiddleware(load("include: [pack:pii]"))])
    history = [("user", "hi"), ("ai", CARD), ToolMessage(CARD, tool_call_id="old"), ("user", "go on")]
    state = run(agent, {"messages": history, "files": {"/cards.txt": {"content": f"visa {CARD}", "encoding": "utf-8"}}})
    assert state["files"]["/new.txt"]["content"] == "hello"
    assert CARD in state["files"]["/cards.txt"]["content"]
    assert "visa" in repr(chat.seen)
    assert CARD not in repr(chat.seen)
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "human", "ai", "tool", "ai"]


def test_a_masked_message_stays_masked_when_the_thread_is_read_back(load, run):
    chat = model("one", "two")
    middleware = [GuardMiddleware(load("include: [pack:pii]"))]
    agent = create_deep_agent(chat, middleware=middleware, checkpointer=InMemorySaver())
    run(agent, {"messages": [("user", "hi"), ("ai", CARD), ("user", CARD)]}, "t")
    state = run(agent, {"messages": [("user", "go on")]}, "t")
    masked = "[REDACTED:card]"
    assert [message.text for message in state["messages"]] == ["hi", masked, masked, "one", "go on", "two"]
    assert CARD not in repr(chat.seen)
