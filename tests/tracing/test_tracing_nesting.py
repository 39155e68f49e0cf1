"""Agents inside agents, and events that must wait."""

from google.adk.tools import AgentTool

from guardrails.adapters.adk import GuardPlugin
from guardrails.adapters.native import PretendModel, call
from guardrails.adapters.recording.adk import FlightPlugin
from guardrails.adapters.recording.native import RecordedAgent
from guardrails.tracing import hidden_values, trace
from guardrails.tracing.spans import StepSpan
from support import adk_apps

WITHHOLD = "rules: [{id: private, hook: after_tool, tool: helper, effect: deny}]"


def test_an_adk_agent_tool_is_inside_its_call_and_withheld_with_it(recorder, recorded, load):
    helper = AgentTool(adk_apps.agent("swordfish", name="helper"))
    root = adk_apps.agent(adk_apps.call("helper", request="q"), tools=[helper])
    adk_apps.Chat(root, GuardPlugin(load(WITHHOLD, audit=recorder)), FlightPlugin(recorder)).send()
    assert len(recorded().traces) == 1
    assert len(recorded().of("response")) == 3
    assert "swordfish" not in recorded().text


def test_an_adk_question_and_its_answer_are_recorded(recorder, recorded, load):
    shop, guard = adk_apps.Shop(), load("rules: [{id: check, tool: refund, effect: ask}]", audit=recorder)
    root = adk_apps.agent(adk_apps.call("refund", amount=5), tools=[shop.refund])
    adk_apps.Chat(root, GuardPlugin(guard), FlightPlugin(recorder)).send().answer(True)
    assert [note["effect"] for note in recorded().payloads("guard_decision")] == ["ask", "allow"]
    assert recorded().payloads("tool_result") == [{"output": {"paid": 5}}]


def test_a_native_agent_in_a_tool_is_inside_its_call_and_withheld_with_it(recorder, recorded, load):
    def helper() -> str:
        return RecordedAgent(PretendModel(["swordfish"]), recorder=recorder).run("q").text

    guard = load(WITHHOLD, audit=recorder)
    RecordedAgent(PretendModel([call("helper"), "done"]), [helper], guard=guard, recorder=recorder).run("hello")
    assert len(recorded().traces) == 1
    assert len(recorded().of("response")) == 3
    assert "swordfish" not in recorded().text


def test_a_call_is_in_the_file_while_it_runs(recorder, recorded, load):
    def helper() -> list:
        return [event["kind"] for event in recorded().events]

    guard = load("rules: [{id: r, tool: helper, when: 'false', effect: deny}]", audit=recorder)
    RecordedAgent(PretendModel([call("helper"), "done"]), [helper], guard=guard, recorder=recorder).run("hello")
    assert recorded().payloads("tool_result")[0]["output"]["value"] == ["note", "prompt", "response", "tool_call"]


def test_closing_sends_an_unfinished_run_without_what_was_never_judged(recorder, recorded, load):
    load(WITHHOLD, audit=recorder)
    run = recorder.open(StepSpan, None, "run")
    run.start("agent", {})
    recorder.open_tool(run, "helper", {}, "c1").end("swordfish")
    recorder.close()
    assert recorded().payloads("tool_result") == [{"output": {"value": "[WITHHELD]"}}]


def test_waiting_events_and_hidden_values_are_bounded(recorder, recorded, load, monkeypatch):
    monkeypatch.setattr(trace, "MAX_WAITING", 3)
    monkeypatch.setattr(hidden_values, "MAX_HIDDEN_TEXTS", 3)
    load(WITHHOLD, audit=recorder)
    run = recorder.open(StepSpan, None, "run")
    run.start("agent", {})
    for number in range(5):
        recorder.open(StepSpan, run, "step").start("agent", {"password": f"hunter{number}{number}"})
    assert len(recorded().events) == 3
    run.end("hunter44")
    assert "hunter" not in recorded().text


def test_a_decision_from_elsewhere_finds_its_call_by_session_and_call_id(recorder, recorded, load):
    guard = load(WITHHOLD, audit=recorder)
    for session in ("s1", "s2"):
        run = recorder.open(StepSpan, None, "run", session=session)
        run.start("agent", {})
        step = recorder.open(StepSpan, run, "step")
        step.start("agent", {})
        recorder.open_tool(step, "helper", {"for": session}, "c1")
    guard.after_tool("helper", {}, "x", session="s1", call_id="c1")
    recorder.close()
    (note,) = recorded().of("guard_decision")
    assert recorded().parent(note)["payload"] == {"input": {"for": "s1"}}
