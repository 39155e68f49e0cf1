"""In every host with a model: the user's message, requests, replies, the answer and streaming."""

from typing import Any

import pytest

from guardrails.host.testing.driver import ModelDownError, ToolUse, Turn
from guardrails.host.testing.scene import Stage, needs

REFUND = ToolUse("refund", {"amount": 1})
OUTPUT_HOOKS = pytest.mark.parametrize("hook", ["after_model", "after_agent"])


def deny(hook: str) -> str:
    return f"rules: [{{id: word, hook: {hook}, when: text.contains('swordfish'), effect: deny, reason: not that}}]"


def mask(hook: str) -> str:
    edit = """{text: "text.replace('swordfish', '***')"}"""
    return f"rules: [{{id: word, hook: {hook}, effect: rewrite, set: {edit}}}]"


@needs("before_agent", "after_agent", "before_model", "after_model", "after_tool")
def test_the_hooks_come_in_order_and_in_one_session(stage: Stage) -> None:
    hooks = "[before_agent, after_agent, before_model, after_model, after_tool, on_tool_error, on_model_error]"
    scene = stage(f"rules: [{{id: never, hook: {hooks}, when: session == '', effect: deny}}]", REFUND, "done")
    assert scene.send().answer == "done"
    model = ["before_model", "after_model"]
    expected = ["before_agent", *model, "before_tool", "after_tool", *model, "after_agent"]
    assert [record["hook"] for record in scene.records] == expected
    assert len({record["session"] for record in scene.records}) == 1


@needs("before_agent", "before_model")
def test_a_refused_message_reaches_the_model_neither_now_nor_later(stage: Stage) -> None:
    scene = stage(deny("before_agent"), "hi")
    assert scene.send("say swordfish").answer == "not that"
    assert scene.requests == []
    assert scene.send("hello").answer == "hi"
    assert "swordfish" not in repr(scene.requests)
    assert scene.log == ["before_agent deny word", "before_agent allow"]


@needs("before_agent", "before_model")
def test_a_rewritten_message_stays_rewritten(stage: Stage) -> None:
    scene = stage(mask("before_agent"), "one", "two")
    scene.send("say swordfish")
    scene.send("again")
    assert [request.texts for request in scene.requests] == [("say ***",), ("say ***", "one", "again")]
    assert scene.log == ["before_agent rewrite word", "before_agent allow word"]


@needs("before_model")
@pytest.mark.parametrize(("effect", "how"), [("deny", "reason: closed"), ("rewrite", "respond: closed")])
def test_a_rule_can_answer_in_place_of_the_model(stage: Stage, effect: str, how: str) -> None:
    scene = stage(f"rules: [{{id: shut, hook: before_model, effect: {effect}, {how}}}]", REFUND, "done")
    assert scene.send().answer == "closed"
    assert (scene.requests, scene.ran) == ([], [])
    assert scene.log == [f"before_model {effect} shut"]


@needs("before_model")
def test_a_redaction_holds_on_later_turns_and_keeps_calls_with_their_results(stage: Stage) -> None:
    policy = """
        rules:
          - id: mask
            hook: before_model
            effect: rewrite
            set:
              messages: "messages.map(m, {'role': m.role, 'text': m.text.replace('swordfish', '***')})"
    """
    scene = stage(policy, ToolUse("read_note", {"title": "door"}), REFUND, "one", "two")
    scene.send("is it swordfish?")
    scene.send("sure?")
    assert "swordfish" not in repr(scene.requests)
    assert scene.requests[-1].texts == ("is it ***?", "one", "sure?")
    assert scene.shown == ["the code is ***", {"paid": 1}]


@needs("before_model")
def test_the_system_prompt_and_the_available_tools_can_be_rewritten(stage: Stage) -> None:
    policy = """
        rules:
          - id: narrow
            hook: before_model
            effect: rewrite
            set: {system: "system + ' Be brief.'", tools: "tools.filter(name, name == 'lookup')"}
    """
    scene = stage(policy, "one", "two")
    scene.send()
    scene.send()
    for request in scene.requests:
        assert "You are a support agent." in request.system
        assert request.system.count("Be brief.") == 1
        assert request.tools == ("lookup",)


@needs("before_model")
def test_a_tool_removed_from_the_request_does_not_run_when_the_model_calls_it_anyway(stage: Stage) -> None:
    policy = """rules: [{id: narrow, hook: before_model, effect: rewrite, set: {tools: "['lookup']"}}]"""
    scene = stage(policy, REFUND, "done")
    assert scene.send().answer == "done"
    assert scene.ran == []


@needs("before_model", "context")
def test_the_user_context_pack_fills_the_system_prompt(stage: Stage) -> None:
    user = {"id": "u1", "name": "Ann\nLee", "email": "ann@example.com"}
    scene = stage(
        "include: [pack:user-context]",
        "hi",
        instruction="Help this person. {{USER_CONTEXT}}",
        context=lambda *_, **__: {"user": user},
    )
    scene.send()
    assert 'Help this person. Name: "Ann Lee"' in scene.requests[0].system
    assert "example.com" not in scene.requests[0].system


@needs("after_model", "after_agent")
@OUTPUT_HOOKS
def test_a_refused_answer_is_replaced_for_the_user_and_in_history(stage: Stage, hook: str) -> None:
    scene = stage(deny(hook), "it is swordfish", "fine")
    assert scene.send().answer == "not that"
    assert scene.send().answer == "fine"
    assert scene.requests[-1].texts == ("hello", "not that", "hello")
    assert scene.log == [f"{hook} deny word", f"{hook} allow"]


@needs("after_model", "after_agent")
@OUTPUT_HOOKS
def test_an_answer_can_be_rewritten(stage: Stage, hook: str) -> None:
    scene = stage(mask(hook), "it is swordfish")
    assert scene.send().answer == "it is ***"
    assert scene.log == [f"{hook} rewrite word"]


@needs("after_model")
def test_the_calls_of_a_refused_reply_do_not_run(stage: Stage) -> None:
    when = "tool_calls.exists(c, c.name == 'refund' && c.args.amount == 1)"
    scene = stage(f'rules: [{{id: calls, hook: after_model, when: "{when}", effect: deny, reason: stop}}]', REFUND)
    assert scene.send().answer == "stop"
    assert scene.ran == []


@needs("after_model")
def test_rewriting_a_replys_text_keeps_its_calls(stage: Stage) -> None:
    scene = stage(mask("after_model"), Turn("trying swordfish", (REFUND,)), "done")
    assert scene.send().answer == "done"
    assert scene.ran == [REFUND]
    assert scene.requests[-1].texts == ("hello", "trying ***")


@needs("before_model", "after_model")
def test_a_token_budget_stops_the_loop(stage: Stage) -> None:
    policy = """
        name: policy
        state:
          tokens: {type: sum, from: {hook: after_model, value: usage.total_tokens}}
        rules:
          - {id: tokens, hook: before_model, when: state.tokens >= 30, effect: deny, reason: out of tokens}
    """
    scene = stage(policy, *[REFUND] * 5)
    assert scene.send().answer == "out of tokens"
    assert len(scene.requests) == 2


@needs("on_model_error")
@pytest.mark.parametrize(("effect", "how"), [("deny", "reason: try later"), ("rewrite", "respond: try later")])
def test_a_rule_can_answer_the_models_error(stage: Stage, effect: str, how: str) -> None:
    when = "error.type == 'ModelDownError' && error.message == 'busy'"
    policy = f"rules: [{{id: down, hook: on_model_error, when: {when}, effect: {effect}, {how}}}]"
    scene = stage(policy, ModelDownError("busy"))
    assert scene.send().answer == "try later"
    assert scene.log == [f"on_model_error {effect} down"]


@needs("on_model_error", "raises")
def test_a_models_error_that_no_rule_answers_is_raised_as_usual(stage: Stage) -> None:
    policy = "rules: [{id: other, hook: on_model_error, when: error.type == 'Other', effect: deny}]"
    scene = stage(policy, ModelDownError("busy"))
    with pytest.raises(ModelDownError):
        scene.send()
    assert scene.log == ["on_model_error allow"]


@needs("streaming")
@OUTPUT_HOOKS
@pytest.mark.parametrize(("policy", "answer"), [(deny, "not that"), (mask, "it is ***")], ids=["deny", "rewrite"])
def test_streamed_text_is_held_until_it_is_judged(stage: Stage, hook: str, policy: Any, answer: str) -> None:
    reply = stage(policy(hook), "it is swordfish").send(stream=True)
    assert reply.answer == "".join(reply.streamed) == answer


@needs("streaming")
@OUTPUT_HOOKS
def test_held_text_that_passes_arrives_once(stage: Stage, hook: str) -> None:
    reply = stage(deny(hook), "all is well").send(stream=True)
    assert reply.answer == "".join(reply.streamed) == "all is well"


@needs("streaming")
@pytest.mark.parametrize(
    "policy",
    ["rules: [{id: no-refunds, tool: refund, effect: deny}]", "mode: shadow\n" + deny("after_model")],
    ids=["tool rules", "shadow output rules"],
)
def test_streaming_is_untouched_where_no_rule_can_change_the_output(stage: Stage, policy: Any) -> None:
    reply = stage(policy, "it is swordfish").send(stream=True)
    assert list(reply.streamed) == Turn("it is swordfish").chunks
    assert reply.answer == "it is swordfish"


_PROSE = "We have looked at the order and it will be sent out to you in the morning. "
_REDACT = "rules: [{{id: mail, hook: {}, effect: rewrite, set: {{text: 'redact(text)'}}}}]"


@needs("streaming")
@OUTPUT_HOOKS
@pytest.mark.parametrize("address", ["ann@example.com", "us"], ids=["finding", "clean"])
def test_rules_that_only_mask_let_the_answer_stream(stage: Stage, hook: str, address: str) -> None:
    text = f"{_PROSE}Write to {address} if that is too late. {_PROSE}Or ask {address}"
    scene = stage(_REDACT.format(hook), text)
    reply = scene.send(stream=True)
    assert reply.answer == "".join(reply.streamed) == text.replace("ann@example.com", "[REDACTED:email]")
    assert len(reply.streamed) > 10
    assert [record["hook"] for record in scene.records] == [hook]


@needs("streaming")
@OUTPUT_HOOKS
def test_streamed_text_beside_calls_is_masked(stage: Stage, hook: str) -> None:
    scene = stage(_REDACT.format(hook), Turn(f"{_PROSE}I will tell ann@example.com", (REFUND,)), "")
    assert "".join(scene.send(stream=True).streamed) == f"{_PROSE}I will tell [REDACTED:email]"
