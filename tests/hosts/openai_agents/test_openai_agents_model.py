"""Messages, answers and streams."""

import asyncio
import time

import pytest
from agents import ModelProvider, ModelRefusalError, RunConfig, Runner, SQLiteSession, function_tool
from openai.types.responses import ResponseReasoningItem
from pydantic import BaseModel

from support.openai_agents import Scripted, call, say

DENY = "rules: [{id: w, hook: HOOK, when: text.contains('swordfish'), effect: deny, reason: not that}]"
MASK = """rules: [{id: w, hook: HOOK, effect: rewrite, set: {text: "text.replace('swordfish', '***')"}}]"""


def streamed(app):
    async def run():
        result = Runner.run_streamed(app.agent, "hello")
        events = [event async for event in result.stream_events()]
        return [
            getattr(event, "data", None) or getattr(getattr(event, "item", None), "raw_item", "") for event in events
        ]

    return repr(asyncio.run(run()))


def test_a_slow_check_of_the_message_does_not_race_the_model(app, load):
    def slow(text):
        time.sleep(0.2)
        return True

    guard = load("rules: [{id: s, hook: before_agent, when: slow(text), effect: deny}]", functions={"slow": slow})
    app.build(guard, call("refund", amount=1), "done").run()
    assert (app.paid, app.model.calls) == ([], ())


def test_a_model_from_the_run_config_or_a_provider_is_guarded(app):
    class Provider(ModelProvider):
        def get_model(self, model_name):
            return Scripted("swordfish")

    app.build(DENY.replace("HOOK", "after_model"), model="by-name")
    for config in (RunConfig(model=Scripted("swordfish")), RunConfig(model_provider=Provider())):
        assert app.run(run_config=config).final_output == "not that"


@pytest.mark.parametrize("policy", [DENY, MASK], ids=["deny", "rewrite"])
@pytest.mark.parametrize("answer", ["it is swordfish", "fine"])
def test_no_event_of_a_stream_holds_what_a_rule_would_take_out(app, policy, answer):
    thought = ResponseReasoningItem(
        id="rs_1", type="reasoning", summary=[{"type": "summary_text", "text": "swordfish"}]
    )
    app.build(
        policy.replace("HOOK", "after_agent"), [say("swordfish?"), call("refund", amount=1)], [thought, say(answer)]
    )
    assert "swordfish" not in streamed(app)
    assert app.paid == [1]


def test_a_streamed_run_ends_with_the_answer_of_a_rule(app):
    assert "later" in streamed(
        app.build("rules: [{id: e, hook: on_model_error, effect: deny, reason: later}]", OSError())
    )
    assert "closed" in streamed(app.build("rules: [{id: e, hook: before_model, effect: deny, reason: closed}]"))


class Answer(BaseModel):
    words: str


def test_a_structured_answer_is_rewritten_as_json_and_refused_with_the_sdks_error(app):
    turn = '{"words": "swordfish"}'
    assert app.build(MASK.replace("HOOK", "after_agent"), turn, output_type=Answer).run().final_output.words == "***"
    with pytest.raises(ModelRefusalError, match="not that"):
        app.build(DENY.replace("HOOK", "after_agent"), turn, output_type=Answer).run()


def test_a_message_that_a_rule_with_state_refused_is_not_sent_on_a_later_turn(app):
    policy = """
        name: policy
        state: {turns: {type: count, from: {hook: after_agent}}}
        rules: [{id: s, hook: before_agent, when: "state.turns < 9 && text.contains('swordfish')", effect: deny}]
    """
    session = SQLiteSession("c1")
    app.build(policy, "done").run("swordfish", session=session)
    app.run("hello", session=session)
    assert "swordfish" not in app.model.seen


def test_an_image_stays_in_a_rewritten_message(app):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}
    app.build(MASK.replace("HOOK", "before_agent"), "done")
    app.run([{"role": "user", "content": [{"type": "input_text", "text": "swordfish"}, image]}])
    assert app.model.last_call.input[0]["content"] == [{"type": "input_text", "text": "***"}, image]


@pytest.mark.parametrize(
    ("kept", "kinds"),
    [("m.role != 'tool'", ["user", "function_call", "function_call_output"]), ("m.role != 'assistant'", ["user"])],
)
def test_dropping_messages_leaves_no_call_or_result_alone(app, kept, kinds):
    policy = (
        f"""rules: [{{id: d, hook: before_model, effect: rewrite, set: {{messages: "messages.filter(m, {kept})"}}}}]"""
    )
    app.build(policy, call("refund", amount=1), "done").run()
    assert [item.get("role") or item["type"] for item in app.model.last_call.input] == kinds
    assert "paid" not in app.model.seen


def test_a_supplied_result_that_the_sdk_wrote_as_python_is_read_as_a_map(app):
    made = {"type": "function_call", "name": "lookup", "arguments": "{}", "call_id": "1"}
    result = {"type": "function_call_output", "call_id": "1", "output": "{'order': 'A1', 'pin': 'swordfish'}"}
    app.build("rules: [{id: p, hook: after_tool, effect: rewrite, remove: [result.pin]}]", "done")
    app.run([made, result, {"role": "user", "content": "hello"}])
    assert app.model.results == ['{"order": "A1"}']


def test_a_result_from_before_a_pause_is_not_judged_again(app):
    policy = """
        rules:
          - {id: pin, hook: after_tool, tool: lookup, when: "result.pin != ''", effect: rewrite, remove: [result.pin]}
          - {id: check, tool: refund, effect: ask}
    """
    lookup = function_tool(lambda: {"order": "A1", "pin": "swordfish"}, name_override="lookup")
    app.build(policy, [call("lookup"), call("refund", amount=1)], "done", tools=[lookup, app.refund()])
    state = app.run().to_state()
    state.approve(*state.get_interruptions())
    app.run(state)
    assert app.model.results == ["{'order': 'A1'}", "paid 1"]
