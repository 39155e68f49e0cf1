"""In every host: the model sees placeholders, and rules, approvers and tools see the values."""

import pytest

from guardrails.host import PastCall, PastMessage
from guardrails.host.testing.driver import ToolUse
from guardrails.host.testing.scene import Stage, needs

ANN, BOB = "ann@example.com", "bob@example.org"
POLICY = "placeholders: {kinds: [email], reveal: {read_note: [title], broken: [order]}}\n"
PACK = "include: [{use: pack:pii, with: {placeholders: [email], reveal: {read_note: [title]}}}]"
FIND_BOB = ToolUse("lookup", {"order": BOB})
"""Its result repeats the address."""
USE_FIRST = ToolUse("read_note", {"title": "<email_1>"})


@needs("after_tool")
@pytest.mark.parametrize("policy", [POLICY, PACK], ids=["key", "pack"])
def test_a_placeholder_turns_back_only_in_the_named_arguments(stage: Stage, policy: str) -> None:
    scene = stage(policy, FIND_BOB, USE_FIRST, ToolUse("search", {"query": "<email_1>"}), "done")
    scene.send()
    assert scene.shown[0]["order"] == "<email_1>"
    assert (scene.ran[1].args, scene.ran[2].args["query"]) == ({"title": BOB}, "<email_1>")
    assert BOB not in repr([request.results for request in scene.requests]) + repr(scene.records)


@needs("before_agent", "after_agent")
@pytest.mark.parametrize("policy", [POLICY, PACK], ids=["key", "pack"])
def test_the_user_gets_back_what_they_typed_and_the_model_never_sees_it(stage: Stage, policy: str) -> None:
    scene = stage(policy, USE_FIRST, FIND_BOB, "from <email_1> to <email_2>", USE_FIRST, "again <email_1>")
    assert scene.send(f"I am {ANN}").answer == f"from {ANN} to <email_2>"
    assert scene.send(f"yes, {ANN}").answer == f"again {ANN}"
    assert scene.requests[0].texts == ("I am <email_1>",)
    assert scene.ran[0].args == scene.ran[2].args == {"title": ANN}
    assert ANN not in repr(scene.requests) + repr(scene.records)


@needs("before_agent", "after_agent", "streaming")
@pytest.mark.parametrize("policy", [POLICY, PACK], ids=["key", "pack"])
def test_a_streamed_answer_has_the_users_values(stage: Stage, policy: str) -> None:
    text = "As you asked me to do I wrote to <email_1> today and will do so again in a week"
    reply = stage(policy, text).send(f"I am {ANN}", stream=True)
    assert reply.answer == "".join(reply.streamed) == text.replace("<email_1>", ANN)
    assert len(reply.streamed) > 4


@needs("after_tool")
def test_rules_see_values_and_their_reasons_hold_placeholders(stage: Stage) -> None:
    when = "args.title.endsWith('.org')"
    rule = "rules: [{id: org, tool: read_note, effect: deny, reason: 'no ${args.title}', when: " + when + "}]"
    scene = stage(POLICY + rule, FIND_BOB, USE_FIRST, "done")
    scene.send()
    assert (len(scene.ran), scene.shown[1]) == (1, {"status": "refused", "reason": "no <email_1>"})


@needs("after_tool", "ask")
@pytest.mark.parametrize("approves", [True, False])
def test_an_approver_sees_values(stage: Stage, approves: bool) -> None:
    asked = []

    def approver(tool: str, args: object) -> bool:
        asked.append(args)
        return approves

    rule = "rules: [{id: sure, tool: read_note, effect: ask, reason: 'to ${args.title}'}]"
    scene = stage(POLICY + rule, FIND_BOB, USE_FIRST, "done", approver=approver)
    scene.send()
    assert asked == [{"title": BOB}]
    assert [call.args for call in scene.ran[1:]] == ([{"title": BOB}] if approves else [])
    assert BOB not in repr(scene.requests[-1].results) + repr(scene.requests[-1].calls[1:]) + repr(scene.records)


@needs("after_tool")
def test_an_invented_placeholder_is_refused(stage: Stage) -> None:
    scene = stage(POLICY, FIND_BOB, ToolUse("read_note", {"title": "<email_2>"}), "done")
    scene.send()
    assert (len(scene.ran), scene.shown[1]["status"]) == (1, "refused")


@needs("after_tool", "sessions")
def test_a_placeholder_of_another_session_is_refused(stage: Stage) -> None:
    scene = stage(POLICY, FIND_BOB, "done", USE_FIRST, "done")
    scene.send()
    scene.send(session="s2")
    assert (len(scene.ran), scene.shown[0]["status"]) == (1, "refused")


@needs("after_tool")
def test_a_placeholder_in_a_result_is_disarmed(stage: Stage) -> None:
    scene = stage(POLICY, FIND_BOB, ToolUse("lookup", {"order": "<email_1>"}), "done")
    scene.send()
    assert [each["order"] for each in scene.shown] == ["<email_1>", "[email_1]"]


@needs("before_agent", "before_model")
def test_a_typed_placeholder_stays_disarmed(stage: Stage) -> None:
    scene = stage(POLICY, "one", "two", "three")
    for text in (f"I am {ANN}", "use <email_1>", "go on"):
        scene.send(text)
    assert scene.requests[-1].texts == ("I am <email_1>", "one", "use [email_1]", "two", "go on")


@needs("history")
def test_supplied_history_gets_placeholders(stage: Stage) -> None:
    history = [
        PastMessage("user", f"I am {ANN}"),
        PastMessage("assistant", "", (PastCall("search", {"query": ANN}, "past-1"),)),
        PastMessage("tool", f"found {BOB}", call_id="past-1", tool="search"),
        PastMessage("assistant", f"it is {BOB}"),
    ]
    scene = stage(POLICY, ToolUse("read_note", {"title": "<email_2>"}), "done", history=history)
    scene.send()
    assert scene.requests[0].texts == ("I am <email_1>", "it is <email_2>", "hello")
    assert scene.ran[0].args == {"title": BOB}
    assert "@example" not in repr(scene.requests)
