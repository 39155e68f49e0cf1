"""Rules see a tool's own value, and what they hide is hidden in every envelope."""

import asyncio

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.errors import ParentCommand
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from guardrails.adapters.langchain import GuardedToolNode, GuardMiddleware
from support.langchain_agents import agent, call, graph, model, reasons, results

EMAIL = "ann@example.com"
REDACT = """rules: [{id: mask, hook: after_tool, effect: rewrite, set: {result: "redact(result, ['email'])"}}]"""
WITHHOLD = """rules: [{id: hide, hook: after_tool, when: "size(sensitive(result, ['email'])) > 0", effect: deny}]"""
FETCH = {"name": "fetch", "args": {}, "id": "c1", "type": "tool_call"}
IMAGE = {"type": "image", "url": "https://example.com/a.png"}


class Notes(MessagesState):
    note: str


def fetch(value, **options):
    def function():
        if isinstance(value, Exception):
            raise value
        return value

    return StructuredTool.from_function(function, name="fetch", description="Fetch.", **options)


def reply(content=EMAIL, **fields):
    return ToolMessage(content, tool_call_id="c1", **fields)


ENVELOPES = {
    "map": lambda: fetch({"to": EMAIL}),
    "blocks": lambda: fetch([{"type": "text", "text": EMAIL}, IMAGE]),
    "artifact": lambda: fetch((EMAIL, {"rows": [EMAIL]}), response_format="content_and_artifact"),
    "only in the artifact": lambda: fetch(("one row", [EMAIL]), response_format="content_and_artifact"),
    "message": lambda: fetch(reply(artifact=EMAIL)),
    "command": lambda: fetch(Command(update={"messages": [reply()], "note": EMAIL})),
    "only in the update": lambda: fetch(
        Command(update={"note": EMAIL, "messages": [reply("ok"), HumanMessage(EMAIL)]})
    ),
    "maps for messages": lambda: fetch(
        Command(update={"messages": [{"role": "tool", "content": EMAIL, "tool_call_id": "c1"}]})
    ),
    "list": lambda: fetch([reply(), Command(update={"note": EMAIL})]),
}


@pytest.mark.parametrize("policy", [REDACT, WITHHOLD], ids=["redact", "withhold"])
@pytest.mark.parametrize("envelope", ENVELOPES)
def test_what_a_rule_hides_is_in_no_part_of_the_state(load, run, envelope, policy):
    state = run(agent([ENVELOPES[envelope]()], [GuardMiddleware(load(policy))], FETCH, state_schema=Notes))
    assert EMAIL not in repr(state)
    assert [message.tool_call_id for message in results(state)] == ["c1"]
    assert state["messages"][-1].text == "done"


def test_a_redaction_keeps_the_shape_of_blocks_artifacts_and_updates(load, run):
    def outcome(envelope):
        return run(agent([ENVELOPES[envelope]()], [GuardMiddleware(load(REDACT))], FETCH, state_schema=Notes))

    hidden = outcome("command")["note"]
    assert results(outcome("blocks"))[0].content == [{"type": "text", "text": hidden}, IMAGE]
    assert results(outcome("artifact"))[0].artifact == {"rows": [hidden]}


@pytest.mark.parametrize(("value", "kind"), [({"a": 1}, "map"), ('{"a": 1}', "string"), ([1], "list"), (3, "int")])
def test_the_result_is_the_tools_own_value(load, run, value, kind):
    guard = load(f"rules: [{{id: kind, hook: after_tool, when: type(result) == {kind}, effect: deny, reason: seen}}]")
    assert reasons(run(agent([fetch(value)], [GuardMiddleware(guard)], FETCH))) == ["seen"]


def test_a_result_with_an_artifact_is_counted_once(load, run):
    guard = load("name: policy\nstate: {calls: {type: count, from: {hook: after_tool}}}\n" + REDACT)
    run(agent([ENVELOPES["artifact"]()], [GuardMiddleware(guard)], FETCH), thread="t")
    assert guard.state.value("calls", "t") == 1


def test_the_notice_of_a_rewrite_joins_content_blocks(load, run):
    def fetch(limit: int):
        """Fetch."""
        return [IMAGE]

    guard = load("rules: [{id: cap, effect: rewrite, set: {args.limit: '1'}}]")
    image, notice = results(run(agent([fetch], [GuardMiddleware(guard)], call("fetch", limit=9))))[0].content
    assert image == IMAGE
    assert "`limit` is now 1" in notice["text"]


def test_callbacks_and_event_streams_see_only_the_judged_result(load):
    class Listener(BaseCallbackHandler):
        def on_tool_end(self, output, **_):
            heard.append(output)

    async def events():
        guarded = agent([fetch(EMAIL)], [GuardMiddleware(load(REDACT))], FETCH)
        return [each async for each in guarded.astream_events({"messages": ["hi"]}, {"callbacks": [Listener()]})]

    heard = []
    assert EMAIL not in repr([asyncio.run(events()), heard])
    assert len(heard) == 1


@pytest.mark.parametrize("raised", [False, True], ids=["returned", "raised"])
def test_a_handover_to_the_parent_graph_goes_through_redacted_and_is_no_error(load, run, raised):
    guard = load(REDACT.removesuffix("]") + ", {id: broke, hook: on_tool_error, effect: deny}]")
    handover = Command(graph=Command.PARENT, goto="billing", update={"note": EMAIL})
    builder = StateGraph(Notes)
    builder.add_node(
        "front", agent([fetch(ParentCommand(handover) if raised else handover)], [GuardMiddleware(guard)], FETCH)
    )
    builder.add_node("billing", lambda state: {"messages": [("ai", f"billing got {state['note']}")]})
    answer = run(builder.add_edge(START, "front").compile())["messages"][-1].text
    assert answer.startswith("billing got")
    assert EMAIL not in answer


def test_an_error_is_judged_before_langchain_turns_it_into_a_message(load, run):
    guard = load("rules: [{id: broke, hook: on_tool_error, effect: deny, reason: later}]")
    handled = fetch(ToolException(EMAIL), handle_tool_error=True, response_format="content_and_artifact")
    assert reasons(run(agent([handled], [GuardMiddleware(guard)], FETCH))) == ["later"]
    node = GuardedToolNode(guard, [fetch(ValueError(EMAIL))], handle_tool_errors=True)
    assert reasons(run(graph(model(FETCH), node))) == ["later"]


def test_an_async_tool_is_awaited_and_judged(load):
    async def fetch():
        """Fetch."""
        await asyncio.sleep(0)
        return {"to": EMAIL}

    state = asyncio.run(agent([fetch], [GuardMiddleware(load(WITHHOLD))], FETCH).ainvoke({"messages": ["hi"]}))
    assert "withheld" in results(state)[0].content


def test_a_direct_result_is_judged_as_the_answer(load, run):
    guard = load("rules: [{id: at, hook: after_agent, when: text.contains('@'), effect: deny, reason: not that}]")
    state = run(agent([fetch(EMAIL, return_direct=True)], [GuardMiddleware(guard)], FETCH))
    assert state["messages"][-1].text == "not that"


def test_refusing_a_direct_tool_ends_the_run_with_the_refusal(load, run):
    guard = load("rules: [{id: shut, effect: deny, respond: We are closed.}]")
    state = run(agent([fetch(EMAIL, return_direct=True)], [GuardMiddleware(guard)], FETCH))
    assert state["messages"][-1].text == "We are closed."
