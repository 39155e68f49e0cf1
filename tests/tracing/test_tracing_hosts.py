"""What a trace holds, in every host."""

import asyncio
import json

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from guardrails import AuditLog
from guardrails.adapters import native
from guardrails.adapters.adk import GuardPlugin
from guardrails.adapters.langchain import GuardMiddleware
from guardrails.adapters.recording import FlightRecorder
from guardrails.adapters.recording.adk import FlightPlugin
from guardrails.adapters.recording.langchain import FlightHandler
from guardrails.adapters.recording.native import RecordedAgent
from support import adk_apps, langchain_agents
from support.tracing import check

USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
BIG_REFUND = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}]"


def refund(amount: int) -> dict:
    """Pay money back."""
    return {"paid": amount}


def read_note() -> str:
    """Read a note."""
    return "the code is swordfish"


def book(room: int, diagnosis: str) -> dict:
    """Book a room."""
    return {"booked": f"room {room} for {diagnosis}", "contact": "kim@example.com"}


def crash() -> str:
    """Fail."""
    raise TimeoutError("no reply about swordfish")


TOOLS = [refund, read_note, book, crash]


def _replies(turns, call):
    """A turn is text, an exception, or a list of `(tool, args)`."""
    return [[call(name, **args) for name, args in turn] if isinstance(turn, list) else turn for turn in turns]


def in_native(recorder, guard, turns, text, stream):
    model = native.PretendModel(_replies(turns, native.call), name="scripted", usage=USAGE)
    agent = RecordedAgent(model, TOOLS, "Be brief.", guard=guard, recorder=recorder)
    return list(agent.stream(text, session="s1")) if stream else agent.run(text, session="s1")


def _langchain(recorder, guard, turns, text):
    replies = [AIMessage(turn, usage_metadata=USAGE) if isinstance(turn, str) else turn for turn in turns]
    middleware = [GuardMiddleware(guard)] if guard else []
    script = _replies(replies, langchain_agents.call)
    agent = langchain_agents.agent(list(map(tool, TOOLS)), middleware, *script, system_prompt="Be brief.")
    config = {"callbacks": [FlightHandler(recorder)], "configurable": {"thread_id": "s1"}}
    return agent, {"messages": [("user", text)]}, config


def in_langchain(recorder, guard, turns, text, stream):
    agent, *given = _langchain(recorder, guard, turns, text)
    return list(agent.stream(*given, stream_mode="messages")) if stream else agent.invoke(*given)


def in_async_langchain(recorder, guard, turns, text, stream):
    agent, *given = _langchain(recorder, guard, turns, text)

    async def run():
        return [each async for each in agent.astream(*given, stream_mode="messages" if stream else "values")]

    return asyncio.run(run())


def in_adk(recorder, guard, turns, text, stream, step=1):
    root = adk_apps.agent(*_replies(turns, adk_apps.call), tools=TOOLS, instruction="Be brief.")
    plugins = [FlightPlugin(recorder), *([GuardPlugin(guard)] if guard else [])]
    return adk_apps.Chat(root, *plugins[::step]).send(text, stream=stream)


def in_adk_after_the_guard(*given):
    return in_adk(*given, step=-1)


@pytest.fixture(params=[in_native, in_langchain, in_async_langchain, in_adk, in_adk_after_the_guard])
def run(request, recorder, recorded, load):
    def run(*turns, policy=None, text="hello", stream=False, recorder=recorder, **options):
        guard = policy and load(policy, audit=AuditLog(recorder, **options))
        request.param(recorder, guard, turns, text, stream)
        return recorded()

    return run


def test_a_run_is_one_trace_with_no_guard(run):
    trace = run([("refund", {"amount": 50})], "paid")
    kinds = [event["kind"] for event in trace.events if event["kind"] != "note"]
    assert kinds == ["prompt", "response", "tool_call", "tool_result", "prompt", "response"]
    assert len(trace.traces) == 1
    assert [event["parentSpanId"] for event in trace.events].count(None) == 1
    assert trace.payloads("tool_call") == [{"input": {"amount": 50}}]
    assert trace.payloads("tool_result") == [{"output": {"paid": 50}}]
    first, answer = trace.payloads("prompt")[0], trace.of("response")[1]
    assert first["text"].startswith("system: Be brief.")
    assert first["text"].endswith("user: hello")
    assert first["model"]["name"] == "scripted"
    assert answer["payload"]["text"] == "paid"
    assert answer["payload"]["usage"] == {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}
    assert "streamingTelemetry" not in answer["payload"]
    for end in [*trace.of("response"), *trace.of("tool_result")]:
        assert end["spanId"] == trace.parent(end)["spanId"] + "_end"
        assert end["durationMs"] >= 0


def test_a_streamed_reply_has_telemetry(run):
    (reply,) = run("one two three four", stream=True).payloads("response")
    telemetry = reply["streamingTelemetry"]
    assert reply["text"] == "one two three four"
    assert telemetry["tokenCount"] == 5
    assert 0 < telemetry["timeToFirstTokenMs"] <= telemetry["totalDurationMs"]
    assert telemetry["tokensPerSecond"] == pytest.approx(5000 / telemetry["totalDurationMs"], rel=0.05)


def test_each_decision_is_under_its_own_call_even_if_denied(run):
    trace = run([("refund", {"amount": 500}), ("refund", {"amount": 50})], "done", policy=BIG_REFUND)
    notes = {trace.parent(note)["payload"]["input"]["amount"]: note["payload"] for note in trace.of("guard_decision")}
    assert (notes[500]["effect"], notes[500]["rules"], notes[500]["reason"]) == ("deny", ["policy/big"], "too much")
    assert notes[50]["effect"] == "allow"
    assert len(trace.of("tool_call")) == 2
    assert trace.payloads("tool_result") == [{"output": {"paid": 50}}]
    assert len(trace.traces) == 1
    assert "[WITHHELD]" not in trace.text


def test_a_rewritten_call_shows_before_and_after(run):
    policy = "rules: [{id: cap, tool: refund, effect: rewrite, set: {args.amount: '100'}}]"
    trace = run([("refund", {"amount": 500})], "done", policy=policy)
    assert trace.payloads("tool_call") == [{"input": {"amount": 500}}]
    assert trace.payloads("guard_decision")[0]["args"] == {"amount": 100}


def test_a_withheld_result_is_in_no_event(run):
    policy = "rules: [{id: note, hook: after_tool, tool: read_note, effect: deny, reason: private}]"
    trace = run([("read_note", {}), ("refund", {"amount": 5})], "done", policy=policy)
    outputs = [each["output"] for each in trace.payloads("tool_result")]
    assert "swordfish" not in trace.text
    assert {"status": "withheld", "reason": "private"} in outputs
    assert {"paid": 5} in outputs


def test_a_rewritten_result_is_recorded_as_rewritten(run):
    policy = """rules: [{id: r, hook: after_tool, effect: rewrite, set: {result: "'edited'"}}]"""
    trace = run([("read_note", {})], "done", policy=policy)
    assert trace.payloads("tool_result") == [{"output": {"value": "edited"}}]
    assert "swordfish" not in trace.text


def test_an_error_that_the_guard_replaced_is_in_no_event(run):
    trace = run([("crash", {})], "done", policy="rules: [{id: e, hook: on_tool_error, effect: deny, reason: failed}]")
    assert "swordfish" not in trace.text
    assert [note["hook"] for note in trace.payloads("guard_decision")] == ["before_tool", "on_tool_error"]


@pytest.mark.parametrize("hook", ["after_model", "after_agent"])
@pytest.mark.parametrize("effect", ["deny", """rewrite, set: {text: "text.replace('swordfish', 'x')"}"""])
def test_a_stopped_answer_is_in_no_event(run, hook, effect):
    trace = run("it is swordfish", policy=f"rules: [{{id: r, hook: {hook}, effect: {effect}}}]")
    (note,) = trace.of("guard_decision")
    assert "swordfish" not in trace.text
    assert len(trace.traces) == 1
    assert trace.parent(note)["kind"] == "note"


@pytest.mark.parametrize(
    "rule",
    [
        "hook: before_agent, effect: deny",
        "hook: before_model, effect: deny",
        """hook: before_agent, effect: rewrite, set: {text: "text.replace('swordfish', 'x')"}""",
        """hook: before_model, effect: rewrite, set: {messages: "messages.map(m, {'role': m.role, 'text': 'x'})"}""",
    ],
)
def test_a_stopped_message_is_in_no_event(run, rule):
    trace = run("done", text="my word is swordfish", policy=f"rules: [{{id: r, {rule}}}]")
    assert "swordfish" not in trace.text
    assert len(trace.of("guard_decision")) == len(trace.traces) == 1


def test_the_logs_mask_paths_hold_in_every_event(run):
    turns = [("book", {"room": 4, "diagnosis": "gout"})], "booked for Gout"
    trace = run(*turns, text="I have gout", policy=BIG_REFUND, mask_paths=["args.diagnosis"])
    assert trace.payloads("tool_call") == [{"input": {"room": 4, "diagnosis": "[REDACTED:path]"}}]
    assert trace.payloads("tool_result")[0]["output"]["contact"] == "[REDACTED:email]"
    assert "gout" not in trace.text.lower()
    assert "kim@" not in trace.text


def test_a_masked_part_of_a_result_is_not_in_later_prompts(run):
    trace = run(
        [("refund", {"amount": 4711})], "ok", policy=BIG_REFUND.replace("100", "9999"), mask_paths="result.paid"
    )
    assert trace.payloads("tool_result") == [{"output": {"paid": "[REDACTED:path]"}}]
    assert trace.payloads("prompt")[1]["text"].endswith("tool: [REDACTED:path]")


@pytest.mark.parametrize(
    ("turn", "kind", "message"),
    [([("crash", {})], "tool_call", "no reply about swordfish"), (TimeoutError("overloaded"), "prompt", "overloaded")],
)
def test_an_error_is_under_what_failed_and_ends_the_trace(run, recorded, turn, kind, message):
    with pytest.raises(TimeoutError):
        run(turn, policy=BIG_REFUND)
    trace = recorded()
    first, *_, last = trace.of("error")
    assert (first["status"], first["payload"]) == ("error", {"message": f"TimeoutError: {message}"})
    assert trace.parent(first)["kind"] == kind
    assert trace.parent(last)["parentSpanId"] is None


def test_the_collector_gets_what_the_file_gets(run, collector, tmp_path):
    with FlightRecorder(tmp_path / "traces.jsonl", endpoint=collector.url) as recorder:
        trace = run([("refund", {"amount": 500}), ("read_note", {})], "done", policy=BIG_REFUND, recorder=recorder)
    assert recorder.dropped == 0
    assert sorted(map(json.dumps, check(collector.events))) == sorted(map(json.dumps, trace.events))
