"""Messages, answers and streams."""

import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import BinaryContent, PromptedOutput
from pydantic_ai.exceptions import ContentFilterError
from pydantic_ai.messages import ThinkingPart

from support.pydantic_agents import Scripted, call

DENY = "rules: [{id: w, hook: after_agent, when: text.contains('swordfish'), effect: deny, reason: not that}]"
MASK = """rules: [{id: w, hook: after_agent, effect: rewrite, set: {text: "text.replace('swordfish', '***')"}}]"""


class Answer(BaseModel):
    words: str


async def through_text(agent):
    async with agent.run_stream("hello") as result:
        return [piece async for piece in result.stream_text(debounce_by=None)], result.all_messages()


async def through_output(agent):
    async with agent.run_stream("hello") as result:
        return [piece async for piece in result.stream_output(debounce_by=None)], result.all_messages()


async def through_events(agent):
    async with agent.run_stream_events("hello") as events:
        return [event async for event in events]


@pytest.mark.parametrize("stream", [through_text, through_output, through_events])
@pytest.mark.parametrize(("policy", "answer"), [(DENY, "not that"), (MASK, "it is ***")], ids=["deny", "rewrite"])
def test_no_stream_and_no_history_holds_what_a_rule_would_take_out(app, stream, policy, answer):
    # `run_stream` takes text beside a call for the answer.
    app.build(policy, ["swordfish?", call("refund", amount=1)], [ThinkingPart("swordfish"), "it is swordfish"])
    seen = repr(asyncio.run(stream(app.agent)))
    assert answer in seen
    assert "swordfish" not in seen


def test_a_streamed_run_ends_with_the_answer_of_a_rule(app):
    for hook in ("on_model_error", "before_model", "before_agent"):
        app.build(f"rules: [{{id: e, hook: {hook}, effect: deny, reason: later}}]", OSError())
        assert asyncio.run(through_text(app.agent))[0][-1] == "later"


def test_a_stream_that_is_not_held_still_feeds_trackers(app):
    policy = """
        name: policy
        state: {replies: {type: count, from: {hook: after_model}}}
        rules: [{id: n, hook: before_model, when: state.replies > 0, effect: deny, reason: enough}]
    """
    assert asyncio.run(through_text(app.build(policy, call("refund", amount=1)).agent))[0][-1] == "enough"


@pytest.mark.parametrize(
    ("kind", "turn"),
    [
        (Answer, ["swordfish", call("final_result", words="swordfish")]),
        (PromptedOutput(Answer), '{"words": "swordfish"}'),
    ],
    ids=["tool", "text"],
)
def test_a_structured_answer_is_rewritten_as_json_and_refused_with_an_error(app, kind, turn):
    result = app.build(MASK, turn, output_type=kind).run()
    assert result.output == Answer(words="***")
    assert "swordfish" not in repr(result.all_messages())
    assert "swordfish" not in repr(asyncio.run(through_output(app.build(MASK, turn, output_type=kind).agent)))
    with pytest.raises(ContentFilterError, match="not that"):
        app.build(DENY, turn, output_type=kind).run()


def test_a_stream_runs_an_output_function_only_once_it_is_judged(app):
    policy = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]"
    asyncio.run(
        through_output(app.build(policy, call("final_result", amount=5), tools=[], output_type=app.refund).agent)
    )
    assert (app.paid, app.log) == ([5], ["refund allow"])


def test_a_model_given_to_the_run_is_guarded(app):
    assert app.build(DENY, "fine").run(model=Scripted("swordfish")).output == "not that"


def test_a_system_prompt_in_the_history_is_rewritten(app):
    policy = (
        """rules: [{id: s, hook: before_model, effect: rewrite, set: {system: "system.replace('swordfish', '*')"}}]"""
    )
    app.build(policy, lambda messages, info: info.instructions, system_prompt="a swordfish", instructions="be brief")
    assert app.run().output == "a *\n\nbe brief"
    assert "swordfish" not in app.model.seen


def test_an_image_stays_in_a_rewritten_message(app):
    image = BinaryContent(b"png", media_type="image/png")
    app.build(MASK.replace("after_agent", "before_agent"), "done").run(["swordfish", image])
    assert app.model.requests[0][0].content == ["***", image]


def test_a_message_that_a_rule_with_state_refused_is_not_sent_on_a_later_turn(app):
    policy = """
        name: policy
        state: {turns: {type: count, from: {hook: after_agent}}}
        rules: [{id: s, hook: before_agent, when: "state.turns < 9 && text.contains('swordfish')", effect: deny}]
    """
    app.run(message_history=app.build(policy, "done").run("swordfish").all_messages())
    assert "swordfish" not in app.model.seen


def test_concurrent_runs_of_one_agent_share_nothing(app):
    app.build(MASK.replace("after_agent", "before_agent"), lambda messages, info: messages[0].parts[0].content)

    async def run():
        return await asyncio.gather(*(app.agent.run(f"swordfish {number % 2}") for number in range(4)))

    assert [result.output for result in asyncio.run(run())] == ["*** 0", "*** 1"] * 2
    assert app.log == ["before_agent rewrite"] * 4
